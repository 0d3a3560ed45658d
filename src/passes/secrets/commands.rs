//! Passwords that only the command around them gives away, such as the one in `mysql -p…`.

use std::ops::Range;

use super::escaped::{
    last_run, next_line, quote, quoted, run, skip_blanks, skip_quote, tail, within_reach, word,
};
use super::names::Kind;
use super::values::{self, Place};
use super::{http, looks};

/// Where a program takes a secret.
pub(super) enum Takes {
    /// Joined to this flag, or in the next word.
    Flag(&'static str),
    /// Only joined to this flag.
    Joined(&'static str),
    /// Behind one of these flags, and behind a user's name and this sign.
    Login(&'static [&'static str], char),
    Cookies(&'static str),
    /// As its last argument, if an earlier one starts like this.
    Last(&'static str),
    First,
    /// From the `echo` in front of it.
    Input,
}

/// Programs whose flags do not say that they take a secret. `login` is Docker's, Helm's, Azure's and others'.
pub(super) const PROGRAMS: &[(&[&str], &[Takes])] = &[
    (
        &[
            "mysql",
            "mysqldump",
            "mysqladmin",
            "mariadb",
            "mariadb-dump",
            "7z a",
            "7z x",
            "unrar",
        ],
        &[Takes::Joined("-p")],
    ),
    (
        &[
            "sshpass",
            "mongo",
            "mongosh",
            "mongodump",
            "mongorestore",
            "cqlsh",
            "cypher-shell",
            "twine upload",
            "unlock-keychain",
            "create-keychain",
        ],
        &[Takes::Flag("-p")],
    ),
    (&["login"], &[Takes::Flag("-p"), Takes::Input]),
    (&["redis-cli", "valkey-cli"], &[Takes::Flag("-a")]),
    (
        &[
            "sqlcmd",
            "zip",
            "unzip",
            "ipmitool",
            "mosquitto_pub",
            "mosquitto_sub",
        ],
        &[Takes::Flag("-P")],
    ),
    (
        &["ldapsearch", "ldapadd", "ldapmodify", "ldapwhoami"],
        &[Takes::Flag("-w")],
    ),
    (&["nuget push"], &[Takes::Flag("-k")]),
    (&["signtool"], &[Takes::Flag("/p")]),
    (&["xfreerdp"], &[Takes::Joined("/p:")]),
    (
        &["curl", "curl.exe"],
        &[
            Takes::Login(&["--user", "--proxy-user", "-u", "-su"], ':'),
            Takes::Cookies("-b"),
        ],
    ),
    (&["smbclient", "rpcclient"], &[Takes::Login(&["-U"], '%')]),
    (&["lftp"], &[Takes::Login(&["-u"], ',')]),
    (
        &["htpasswd", "mosquitto_passwd"],
        &[
            Takes::Last("-b"),
            Takes::Last("-cb"),
            Takes::Last("-nb"),
            Takes::Last("-Bb"),
        ],
    ),
    (
        &["rabbitmqctl"],
        &[Takes::Last("add_user"), Takes::Last("change_password")],
    ),
    (&["mc alias", "wpa_passphrase"], &[Takes::Last("")]),
    (
        &["ConvertTo-SecureString", "vault login", "unseal"],
        &[Takes::First],
    ),
    (&["sudo -S", "chpasswd", "secret put"], &[Takes::Input]),
];
const MAX_WORDS: usize = 40;

/// `cue` is the program's name.
pub(super) fn find<'a>(
    text: &'a str,
    cue: Range<usize>,
    takes: &[Takes],
    found: &mut Vec<&'a str>,
) {
    let before = &text[..cue.start];
    let after = &text[cue.end..];
    if !last_run(before, "_.-").is_empty() || !run(within_reach(after), "_-").is_empty() {
        return;
    }
    let program = &text[cue];
    // In a list of arguments, the program's name has a closing quote.
    let rest = Some(skip_quote(after))
        .filter(|rest| rest.starts_with(','))
        .unwrap_or(after);
    let words: Vec<&str> = words(rest)
        .take(MAX_WORDS)
        .take_while(|word| ![program, "ssh"].contains(word))
        .collect();
    for takes in takes {
        match takes {
            Takes::Flag(flag) => found.extend(value_of(flag, &words).and_then(password)),
            Takes::Joined(flag) => found.extend(
                words
                    .iter()
                    .find_map(|word| joined(flag, word))
                    .and_then(password),
            ),
            Takes::Login(flags, sign) => {
                found.extend(
                    flags
                        .iter()
                        .filter_map(|flag| login(value_of(flag, &words)?, *sign)),
                );
            }
            Takes::Cookies(flag) => {
                http::cookie_values(value_of(flag, &words).unwrap_or_default(), found)
            }
            Takes::Last(start) => {
                let applies = words.len() >= 2 && words.iter().any(|word| word.starts_with(start));
                found.extend(
                    words
                        .last()
                        .filter(|_| applies)
                        .and_then(|word| argument(word)),
                );
            }
            Takes::First => found.extend(
                words
                    .iter()
                    .find(|word| !word.starts_with('-'))
                    .and_then(|word| argument(word)),
            ),
            Takes::Input if program == "chpasswd" => {
                found.extend(echoed(before).and_then(|line| login(line, ':')))
            }
            Takes::Input => found.extend(echoed(before).and_then(password)),
        }
    }
}

/// The words of a command, in a shell's syntax or as a list of strings, without the quotes around them.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_item = rest.starts_with(',');
        let mut start = skip_blanks(rest.strip_prefix([' ', ','])?);
        // A line that goes on has a backslash of its own before the break's.
        if let Some(line) = next_line(start).filter(|_| start.starts_with(r"\\\")) {
            start = skip_blanks(line);
        }
        let bare = word(start, "");
        let after = &start[bare.len()..];
        let string =
            quoted(after).filter(|_| bare.len() <= 3 && (is_item || !after.starts_with('"')));
        let length = bare.len()
            + string
                .zip(quote(after))
                .map_or(0, |(content, quote)| content.len() + 2 * quote.len());
        rest = &start[length..];
        match string {
            Some(content) if bare.is_empty() => Some(content),
            _ if bare.starts_with(['|', '&', ';', '>', '<'])
                || bare.starts_with("2>")
                || length == 0 =>
            {
                None
            }
            _ => Some(&start[..length]),
        }
    })
}

fn joined<'a>(flag: &str, word: &'a str) -> Option<&'a str> {
    let value = word
        .strip_prefix(flag)
        .filter(|value| !value.is_empty() && !value.starts_with('-'))?;
    Some(quoted(value).unwrap_or(value.trim_start_matches('=')))
}

fn value_of<'a>(flag: &str, words: &[&'a str]) -> Option<&'a str> {
    let next = words
        .windows(2)
        .find(|pair| pair[0] == flag)
        .map(|pair| pair[1]);
    next.or_else(|| words.iter().find_map(|word| joined(flag, word)))
}

/// What `echo` or `printf` sends into the command that follows this text.
fn echoed(before: &str) -> Option<&str> {
    let (sender, _) = tail(before)
        .rsplit_once('|')
        .filter(|(_, rest)| run(rest, " ") == *rest)?;
    let (_, arguments) = sender
        .rsplit_once("echo")
        .or_else(|| sender.rsplit_once("printf"))?;
    let mut words = words(arguments).filter(|word| !matches!(*word, "-n" | "%s"));
    words.next().filter(|_| words.next().is_none())
}

fn password(value: &str) -> Option<&str> {
    let value = value.trim_end_matches(';');
    let is_ports = value.contains(':') && !value.contains(char::is_alphabetic);
    let is_other = value.starts_with('-') || value.ends_with(['"', '\'']);
    (!is_ports && !is_other && values::is_secret(value, Kind::Password, Place::Setting))
        .then_some(value)
}

/// With no flag in front, it may be a word of a sentence about the program.
fn argument(value: &str) -> Option<&str> {
    (!looks::is_code(value) && values::is_secret(value, Kind::Password, Place::Unsure))
        .then_some(value)
}

/// Some services take a key as the user's name.
fn login(value: &str, sign: char) -> Option<&str> {
    let (user, rest) = value.split_once(sign)?;
    let is_password =
        values::is_secret(rest, Kind::Password, Place::Setting) && !rest.ends_with(['"', '\'']);
    is_password
        .then_some(rest)
        .or(values::is_secret(user, Kind::Doubtful, Place::Setting).then_some(user))
}

/// `IDENTIFIED BY '…'`, perhaps `WITH` a plugin.
pub(super) fn sql<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    let clause = run(within_reach(&text[cue.start..]), "_ ");
    let rest = &text[cue.start + clause.len()..];
    if (clause.ends_with(" BY ") || clause.ends_with(" by ")) && rest.starts_with('\'') {
        found.extend(quoted(rest).and_then(password));
    }
}
