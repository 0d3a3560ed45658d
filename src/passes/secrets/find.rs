//! Finds the credentials in JSON-escaped text: one search for cues, and a rule for each.

use std::ops::Range;
use std::sync::LazyLock;

use super::colours::{self, Plain};
use super::commands::{self, PROGRAMS, Takes};
use super::cues::Cues;
use super::escaped::{REACH, range_in};
use super::formats::{FORMATS, Format};
use super::{MARKER, http, logins, pem, settings, urls};

/// A rule is given the text and its cue's place. It adds the secrets that it finds, as slices of the text.
type Rule = for<'a> fn(&'a str, Range<usize>, &mut Vec<&'a str>);

/// A cue that lacks its initial stands for both spellings.
const RULES: &[(&[&str], Rule)] = &[
    (
        &[
            "key", "Key", "KEY", "oken", "OKEN", "ecret", "ECRET", "auth", "Auth", "AUTH",
        ],
        settings::find,
    ),
    (
        &[
            "pass",
            "Pass",
            "PASS",
            "pwd",
            "Pwd",
            "PWD",
            "_pw",
            "_PW",
            "psk=",
            "psk:",
            "psk ",
            "PSK",
            "rootpw",
            "bindpw",
            "bindPW",
            "pw: ",
            "PW: ",
            "sonar.login",
        ],
        settings::find,
    ),
    (
        &[
            "redential",
            "CREDENTIAL",
            "_PAT=",
            "_PAT:",
            "_PAT ",
            "SALT",
            "sig=",
            "ignature=",
            "appid=",
            "MNEMONIC",
            "SEED_PHRASE",
        ],
        settings::find,
    ),
    (&["Bearer ", "bearer ", "Basic "], http::credentials),
    (&["ookie", "COOKIE"], http::cookies),
    (&["TRUE\\", "FALSE\\"], http::cookie_jar),
    (&["://"], urls::find),
    (&["@tcp("], urls::go_dsn),
    (&[":5432:", ":6432:", "*:*:"], urls::pgpass),
    (
        &[
            "login",
            "Login",
            "creds",
            "getConnection",
            "WiFi.begin",
            "new PDO",
            "mysqli",
            "mysqli_connect",
        ],
        logins::find,
    ),
    (
        &[
            "jwt.sign",
            "jwt.verify",
            "jwt.encode",
            "jwt.decode",
            "createHmac",
        ],
        logins::find,
    ),
    (
        &[
            "密码",
            "密钥",
            "令牌",
            "パスワード",
            "비밀번호",
            "ароль",
            "asswort",
            "ontraseña",
            "senha",
            "Senha",
        ],
        settings::translated,
    ),
    (&["oracle:thin:", "sqlplus "], urls::oracle),
    (&["IDENTIFIED ", "identified by '"], commands::sql),
    (&["-----BEGIN "], pem::find),
];

enum Meaning {
    Place(Rule),
    Token(&'static Format),
    Program(&'static [Takes]),
    Colour,
}

static CUES: LazyLock<Cues<Meaning>> = LazyLock::new(|| {
    let places = RULES
        .iter()
        .flat_map(|(cues, rule)| cues.iter().map(|cue| (*cue, Meaning::Place(*rule))));
    let tokens = FORMATS
        .iter()
        .flat_map(|(cues, format)| cues.iter().map(move |cue| (*cue, Meaning::Token(format))));
    let programs = PROGRAMS
        .iter()
        .flat_map(|(cues, takes)| cues.iter().map(|cue| (*cue, Meaning::Program(takes))));
    Cues::new(
        places
            .chain(tokens)
            .chain(programs)
            .chain([(colours::OPENING, Meaning::Colour)])
            .collect(),
    )
});

/// Where the secrets are, in order. They neither overlap nor cut an escape.
pub(super) fn secrets(escaped: &str) -> Vec<Range<usize>> {
    let Scan {
        mut secrets,
        has_colours,
    } = Scan::of(escaped);
    if has_colours {
        let plain = Plain::of(escaped);
        secrets = Scan::of(&plain.text)
            .secrets
            .into_iter()
            .map(|secret| plain.original(secret))
            .collect();
    }
    // A value may run into the marker behind it, which has to stay whole.
    secrets.retain(|secret| {
        !escaped[secret.clone()]
            .rfind('[')
            .is_some_and(|at| escaped[secret.start + at..].starts_with(MARKER))
    });
    secrets.sort_by_key(|secret| secret.start);
    secrets.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    secrets
}

#[derive(Default)]
struct Scan {
    secrets: Vec<Range<usize>>,
    has_colours: bool,
}

impl Scan {
    fn of(text: &str) -> Self {
        let mut scan = Self::default();
        let mut found = Vec::new();
        // A secret may be of any length, so the cues inside a long one are not followed.
        let mut inside = 0..0;
        CUES.find(text.as_bytes(), |cue, meaning| {
            match meaning {
                Meaning::Colour => scan.has_colours = true,
                _ if inside.contains(&cue.start) => {}
                Meaning::Place(rule) => rule(text, cue, &mut found),
                Meaning::Program(takes) => commands::find(text, cue, takes, &mut found),
                Meaning::Token(format) => found.extend(format.read(text, cue)),
            }
            for secret in found.drain(..).map(|secret| range_in(text, secret)) {
                if secret.len() >= REACH {
                    inside = secret.clone();
                }
                scan.secrets.push(secret);
            }
        });
        scan
    }
}
