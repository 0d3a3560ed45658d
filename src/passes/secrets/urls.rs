//! Passwords in URLs and connection strings, and URLs that are secrets themselves.

use std::net::Ipv4Addr;
use std::ops::Range;

use super::escaped::{is_line_end, last_run, run, within_reach, word};
use super::looks;
use super::names::Kind;
use super::values::{self, Place};

/// A part of the host, and what comes right before the secret. To know such an address is to be let in.
const WEBHOOKS: &[(&str, &str)] = &[
    ("hooks.slack.com", "/services/"),
    ("hooks.slack.com", "/workflows/"),
    ("hooks.slack.com", "/triggers/"),
    ("discord", "/api/webhooks/"),
    (".office.com", "/IncomingWebhook/"),
    ("hooks.zapier.com", "/catch/"),
    ("open.feishu.cn", "/hook/"),
    ("open.larksuite.com", "/hook/"),
    ("api.vercel.com", "/integrations/deploy/"),
    ("api.netlify.com", "/build_hooks/"),
    (".azurewebsites.net", "code="),
    (".infura.io", "/v3/"),
    (".alchemy.com", "/v2/"),
    (".quiknode.pro", "/"),
    ("maker.ifttt.com", "/key/"),
    ("hc-ping.com", "/"),
    ("events.pagerduty.com", "/integration/"),
    // Mattermost, Rocket.Chat, n8n and others that are self-hosted.
    ("", "/hooks/"),
    ("", "/webhook/"),
];

/// `cue` is `://`.
pub(super) fn find<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    let rest = &text[cue.end..];
    let host = run(within_reach(rest), "_.-");
    if rest[host.len()..].starts_with('/') {
        found.extend(webhook(host, &rest[host.len()..]));
    } else if !looks::is_among(last_run(&text[..cue.start], ""), &["docker", "oci"]) {
        found.extend(credentials(rest));
    }
}

fn webhook<'a>(host: &str, path: &'a str) -> Option<&'a str> {
    let address = run(within_reach(path), "/_=%.?@&-");
    // Most addresses have no part that could be a secret.
    let is_generated = |part: &[u8]| {
        part.len() >= 16
            && part
                .iter()
                .any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
    };
    address
        .as_bytes()
        .split(|&byte| byte == b'/')
        .find(|part| is_generated(part))?;
    let mut hooks = WEBHOOKS.iter().filter(|(part, _)| host.contains(part));
    let (start, opening) =
        hooks.find_map(|(_, opening)| Some((address.find(opening)?, opening)))?;
    let secret =
        run(within_reach(&path[start + opening.len()..]), "/_=%-").trim_end_matches("/enqueue");
    values::is_secret(secret, Kind::Doubtful, Place::Setting).then_some(secret)
}

/// `text` starts where the user's name would be.
fn credentials(text: &str) -> Option<&str> {
    let user = run(within_reach(text), "_.%+~@${}-");
    let Some(rest) = text[user.len()..]
        .strip_prefix(':')
        .filter(|_| !is_token(user.split('@').next().unwrap_or(user)) || !user.contains('@'))
    else {
        return user
            .split_once('@')
            .map(|(token, _)| token)
            .filter(|token| is_token(token));
    };
    // People paste passwords unescaped, so the host is behind the last `@` that comes before a path.
    let rest = &rest[..rest.floor_char_boundary(2048)];
    let rest = &rest[..rest.find([' ', '"', '\\']).unwrap_or(rest.len())];
    let first = rest.find('@')?;
    let authority = rest[first..]
        .find(['/', '\'', '`', ','])
        .map_or(rest, |path| &rest[..first + path]);
    let (password, host) = authority.rsplit_once('@')?;
    // Git hosts take a token as the name, with anything as the password.
    if is_token(user) && !values::is_secret(password, Kind::Token, Place::Unsure) {
        return Some(&text[..user.len() + 1 + password.len()]);
    }
    // `http://host:8080/a?to=ann@shop.dev` has a port, and an address in its query.
    let after_port = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = (2..=5).contains(&(password.len() - after_port.len()))
        && after_port.starts_with(['/', '?', '#', ',', ';', ')', '\'']);
    let is_path = password.ends_with('/')
        || password.starts_with('$') && password.contains('/')
        || password.starts_with("port/");
    let is_host = host.starts_with(|c: char| c.is_ascii_alphanumeric() || "[${<".contains(c))
        && !host.starts_with("sha256:");
    (is_host && !is_port && !is_path && is_password(password, host)).then_some(password)
}

fn is_token(user: &str) -> bool {
    user.len() >= 20
        && !user.contains('.')
        && values::is_secret(user, Kind::Doubtful, Place::Setting)
}

/// A simple password for a server on this machine is a developer's default, and code needs it.
fn is_password(password: &str, host: &str) -> bool {
    let name = run(host, "_.-");
    let is_loopback = looks::is_among(name, &["localhost", "0.0.0.0"])
        || name
            .parse()
            .is_ok_and(|address: Ipv4Addr| address.is_loopback())
        || host.starts_with("[::1]");
    values::is_secret(password, Kind::Password, Place::Setting)
        && (!is_loopback || password.len() >= 10 && values::is_distinctive(password))
}

/// Go's `user:password@tcp(host)/database`. `cue` is `@tcp(`.
pub(super) fn go_dsn<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    let login = last_run(&text[..cue.start], "_.:!@#$%^&*+/~?-");
    let password = login
        .rsplit("://")
        .next()
        .and_then(|login| login.split_once(':'))
        .map(|(_, password)| password);
    found.extend(password.filter(|password| is_password(password, &text[cue.end..])));
}

/// Oracle's `user/password@host`. `cue` comes right before the user.
pub(super) fn oracle<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    let login = word(&text[cue.end..], "").rsplit_once('@');
    let password = login.and_then(|(login, host)| Some((login.split_once('/')?.1, host)));
    found.extend(
        password
            .filter(|(password, host)| is_password(password, host))
            .map(|(password, _)| password),
    );
}

/// A line of `.pgpass`: `host:5432:database:user:password`. `cue` is the port.
pub(super) fn pgpass<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    let fields = word(&text[cue.end..], "");
    if let [database, user, password] = fields.splitn(3, ':').collect::<Vec<_>>()[..]
        && [database, user]
            .iter()
            .all(|name| !name.is_empty() && run(name, "_.*-") == *name)
        && !password.contains(':')
        && (is_line_end(&text[cue.end + fields.len()..])
            || text[cue.end + fields.len()..].starts_with(['\\', '\'']))
        && values::is_secret(password, Kind::Password, Place::Setting)
    {
        found.push(password);
    }
}
