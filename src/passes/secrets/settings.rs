//! A literal value under a name that says it is a secret.

use std::ops::Range;

use super::escaped::{
    REACH, is_line_end, last_run, next_line, quote, quoted, range_in, run, skip_margin, skip_quote,
    tail, within_reach, word,
};
use super::links::{Link, link};
use super::looks::{self, is_among};
use super::names::{self, Kind, ends_with, is_capitals};
use super::values::{self, Place};
use super::{MARKER, logins, prose, tables};

/// The characters of a name, besides letters and digits.
const NAME: &str = "_.-";
/// The characters of a generated value, besides letters and digits.
const TOKEN: &str = "+/=_.~%:-";

/// The small letters that may follow a cue in its word.
const ENDINGS: [&str; 9] = [
    "",
    "s",
    "word",
    "words",
    "wd",
    "phrase",
    "code",
    "orization",
    "enticate",
];

struct Setting<'a> {
    before: &'a str,
    name: &'a str,
    link: Link,
    /// The text from the value on.
    rest: &'a str,
}

/// `cue` is a part of the name.
pub(super) fn find<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    let inside = cue.start + text[cue].trim_end_matches(['=', ':', ' ']).len();
    // Most cues are part of another word, such as `author` or `keyboard`.
    let ending = &text[inside..][..text[inside..]
        .bytes()
        .take(16)
        .take_while(u8::is_ascii_lowercase)
        .count()];
    if !ENDINGS.contains(&ending) {
        return;
    }
    let end = inside + run(within_reach(&text[inside..]), NAME).len();
    // A full stop behind it ends a sentence.
    let end = text[..end].trim_end_matches('.').len();
    let name = last_run(&text[..end], NAME);
    let before = &text[..end - name.len()];
    let after = &text[end..];
    let is_marker = before
        .strip_suffix('[')
        .is_some_and(|before| text[before.len()..].starts_with(MARKER));
    // A URL's user is no name, and a badge's token lets people see the badge and nothing else.
    if is_marker || name.len() > 100 || before.ends_with("://") || before.ends_with(".svg?") {
        return;
    }
    let secret = link(after).and_then(|(link, rest)| {
        Setting {
            before,
            name,
            link,
            rest,
        }
        .secret()
    });
    let secret = secret
        .or_else(|| logins::behind(name, after))
        .or_else(|| prose::announced(name, after));
    match secret.or_else(|| prose::nearby(name, after)) {
        Some(secret) => found.push(secret),
        None => tables::column(before, name, after, found),
    }
}

/// `cue` is the word for a password or a key in another language.
pub(super) fn translated<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    let Some((link, rest)) = link(&text[cue.end..]) else {
        return;
    };
    let setting = Setting {
        before: "(",
        name: "password",
        link,
        rest,
    };
    // The strings of a translation are words, so only the surest values count.
    found.extend(
        setting
            .secret()
            .filter(|value| value.is_ascii() && values::is_distinctive(value)),
    );
}

impl<'a> Setting<'a> {
    fn secret(&self) -> Option<&'a str> {
        let (value, place) = self.value()?;
        if value.len() < 4
            || place == Place::Unsure && !looks::is_mixed(value) && !looks::is_random(value)
        {
            return None;
        }
        let kind = match names::kind(self.name)? {
            Kind::Password if self.is_ordinary_word() => Kind::Token,
            kind => kind,
        };
        if !values::is_secret(value, kind, self.weigh(kind, place)) {
            return None;
        }
        let whole = run(&self.rest[range_in(self.rest, value).start..], TOKEN);
        Some(if value.len() >= REACH / 2 && whole.len() > value.len() {
            whole
        } else {
            value
        })
    }

    /// Some names are more or less sure than their place.
    fn weigh(&self, kind: Kind, place: Place) -> Place {
        let is_parameter = self.link == Link::Equals && self.before.ends_with(['?', '&']);
        let is_vague = || {
            ["pass", "pwd", "pw", "secret"]
                .iter()
                .any(|word| ends_with(self.name, word))
        };
        let is_phrase = || {
            ["phrase", "mnemonic"]
                .iter()
                .any(|word| ends_with(self.name, word))
        };
        match kind {
            Kind::Doubtful if is_parameter || is_capitals(self.name) && self.name.contains('_') => {
                Place::Setting
            }
            Kind::Doubtful
                if self.name == "Signature" && self.link == Link::Equals || self.is_flag() =>
            {
                Place::Setting
            }
            Kind::Doubtful => Place::Unsure,
            Kind::Password if place == Place::String && is_phrase() => Place::Setting,
            Kind::Password if place == Place::String && is_vague() && !is_capitals(self.name) => {
                Place::Unsure
            }
            _ => place,
        }
    }

    /// `pass` is also a verb and a test's verdict, and `secret` an adjective.
    fn is_ordinary_word(&self) -> bool {
        let is_spoken =
            matches!(self.link, Link::Space | Link::Argument) && !self.name.starts_with('-');
        let is_verdict = self.name == "PASS" && self.link != Link::Equals;
        is_verdict || is_spoken && is_among(last_run(self.name, "_"), &["pass", "secret"])
    }

    fn is_flag(&self) -> bool {
        self.name.starts_with("--") || self.name.starts_with("-D") && self.link == Link::Equals
    }

    fn value(&self) -> Option<(&'a str, Place)> {
        let rest = self.after_scheme(self.rest).unwrap_or(self.rest);
        // Python's and C#'s prefixes, and a list of one.
        let string = rest
            .strip_prefix(['b', 'r', 'u', 'N', '@', '['])
            .filter(|string| quote(string).is_some());
        if let Some(string) = string.or(quote(rest).map(|_| rest)) {
            return self.string(string);
        }
        // A wrapper, such as `SecretStr("…")` or `[]byte("…")`. What a lookup is given is a name, and not random.
        if let Some(wrapped) = rest[run(within_reach(rest), "_.:[]").len()..]
            .strip_prefix('(')
            .and_then(quoted)
        {
            return (!looks::is_constant(wrapped)).then_some((wrapped, Place::Unsure));
        }
        match self.link {
            Link::Argument => None,
            // ODBC quotes with braces, and a template has a name in them.
            Link::Equals if rest.starts_with('{') && self.is_in_connection_string() => {
                Some((word(&rest[1..], "}"), Place::Unsure))
                    .filter(|(value, _)| looks::has_both_cases(value) && !looks::is_code(value))
            }
            Link::Element => {
                let value = word(rest, "<");
                rest[value.len()..]
                    .starts_with("</")
                    .then_some((value, Place::String))
            }
            Link::Colon | Link::Assignment if rest.starts_with(['|', '>']) => {
                let line = skip_margin(next_line(rest[1..].trim_start_matches('-'))?);
                let value = word(line, "");
                is_line_end(&line[value.len()..]).then_some((value, Place::String))
            }
            // Go prints a header's values in brackets.
            Link::Colon if rest.starts_with('[') && self.name.contains('-') => {
                Some((word(&rest[1..], "]"), Place::Unsure))
            }
            _ => self.bare(rest),
        }
    }

    /// Behind `Token ` in `Authorization: Token …`.
    fn after_scheme(&self, text: &'a str) -> Option<&'a str> {
        let scheme = ends_with(self.name, "authorization").then(|| run(within_reach(text), "-"))?;
        text[scheme.len()..]
            .strip_prefix(' ')
            .filter(|_| scheme.len() <= 16 && scheme != "Basic")
    }

    fn string(&self, text: &'a str) -> Option<(&'a str, Place)> {
        // Of three quotes, the last opens the string.
        let text = quote(text)
            .and_then(|quote| {
                text.strip_prefix(&quote.repeat(2))
                    .filter(|rest| rest.starts_with(quote))
            })
            .unwrap_or(text);
        let Some(content) = quoted(text) else {
            // It is longer than our reach, or the output was cut.
            return Some((run(within_reach(skip_quote(text)), TOKEN), Place::Unsure));
        };
        let content = self.after_scheme(content).unwrap_or(content);
        let place = match self.link {
            _ if is_between_strings(content) => return None,
            // A list of names: `["password", "address1"]`.
            Link::Argument
                if !self.is_flag() && content.len() < 12 && looks::is_snake_case(content) =>
            {
                return None;
            }
            Link::Argument => Place::Unsure,
            _ if self.is_flag() => Place::Setting,
            Link::Equals | Link::Space if is_capitals(self.name) => Place::Setting,
            Link::Space => Place::Unsure,
            _ if text.starts_with('`') => Place::Unsure,
            _ => Place::String,
        };
        Some((content, place))
    }

    /// A value with no quotes around it.
    fn bare(&self, text: &'a str) -> Option<(&'a str, Place)> {
        // Most cues are in prose or code, where a plain word follows them.
        let letters = text
            .bytes()
            .take(REACH)
            .take_while(u8::is_ascii_lowercase)
            .count();
        let is_word = letters < 12 && text[letters..].starts_with([' ', '.', ',']);
        if is_word && self.link == Link::Space && self.name != "password" && !self.is_flag() {
            return None;
        }
        let value = self.extent(text);
        let after = &text[value.len()..];
        let is_flag = value.starts_with("--") || self.link == Link::Space && value.starts_with('-');
        // What JSON has outside quotes is a number, and a marker would break it.
        let is_number =
            self.before.ends_with('"') && self.link == Link::Colon && value.parse::<f64>().is_ok();
        // In C, a name and a blank come before a pointer or a macro's value. In a list of files, before a path.
        let is_c =
            || value.starts_with(['*', '&']) || tail(self.before).trim_end().ends_with("define");
        let is_path = || value.len() < 16 && value.contains('/');
        let is_setting = || letters > 0 && text[letters..].starts_with('=');
        let is_other =
            self.link == Link::Space && !self.is_flag() && (is_c() || is_path() || is_setting());
        if value.len() < 4 || is_flag || is_number || is_other {
            return None;
        }
        let is_yaml = self.link == Link::Colon && is_line_end(after);
        let place = match self.link {
            Link::Equals
                if is_capitals(self.name)
                    || self.is_flag()
                    || self.before.ends_with(['?', '&']) =>
            {
                Place::Setting
            }
            Link::Equals if self.is_in_connection_string() || after.starts_with(" dbname=") => {
                Place::Setting
            }
            Link::Equals if is_line_end(after) && self.name.matches('.').count() > 1 => {
                Place::String
            }
            Link::Space
                if self.is_in_netrc()
                    || self.is_flag() && looks::is_mixed(value) && looks::has_both_cases(value) =>
            {
                Place::Setting
            }
            _ if is_yaml && (is_capitals(self.name) || value.matches('-').count() > 1) => {
                Place::String
            }
            _ => Place::Unsure,
        };
        let is_operand = after.starts_with([',', ')', '<', ';']) && looks::is_operand(value);
        let is_entity =
            value.contains('&') && after.starts_with(';') && !looks::has_both_cases(value);
        let is_variable =
            place == Place::Unsure && (is_entity || is_operand || looks::is_identifier(value));
        (!is_variable && !looks::is_code(value)).then_some((value, place))
    }

    /// A password may hold any sign, so a value ends at punctuation only where something else is likely to follow.
    fn extent(&self, text: &'a str) -> &'a str {
        let whole = word(text, "");
        let is_in_list = self.before.ends_with(['?', '&', ';', '(', ',', '{', '[']);
        let has_next = whole.split([',', ';', '&']).skip(1).any(|rest| {
            let name = run(rest, NAME);
            name.len() > 2 && rest[name.len()..].starts_with('=') && !looks::is_random(name)
        });
        let is_last = is_line_end(&text[whole.len()..]) && !whole.ends_with([',', ';', ')', '}']);
        let is_variable = self.link == Link::Equals && is_capitals(self.name);
        if self.before.ends_with(';') {
            word(text, ";")
        } else if self.before.ends_with('/') && text[whole.len()..].starts_with('\'') {
            // The replacement of a `sed` command.
            whole.trim_end_matches("/g").trim_end_matches('/')
        } else if is_in_list
            || has_next
            || !whole.is_ascii()
            || !(is_last || is_variable || self.is_flag())
        {
            word(text, ",;&)]}<>|，。、；）").trim_end_matches(['.', ':'])
        } else if is_last && self.link != Link::Space {
            whole
        } else {
            whole.trim_end_matches([',', ';', ')', '}', ']', '.'])
        }
    }

    fn is_in_connection_string(&self) -> bool {
        let has = |labels: &[&str]| {
            let context = tail(self.before).to_ascii_lowercase();
            labels.iter().any(|label| context.contains(label))
        };
        self.before.ends_with(';')
            && has(&[
                "server=",
                "user id=",
                "uid=",
                "username=",
                "database=",
                ";user=",
            ])
            || self.before.ends_with(' ')
                && !self.before.ends_with(", ")
                && has(&["dbname=", " port=5432 "])
    }

    fn is_in_netrc(&self) -> bool {
        let entry = (self.name == "password")
            .then(|| tail(self.before).rsplit_once("machine "))
            .flatten();
        entry.is_some_and(|(_, entry)| {
            word(entry, "").contains('.') && entry.contains("login ") && entry.len() < 120
        })
    }
}

/// In `"token=" + a + "&"`, the quote behind the name closes a string.
fn is_between_strings(content: &str) -> bool {
    let is_joined = content.starts_with(['+', '.']) && content.ends_with(['+', '.', '(', ',']);
    let is_closed = content.starts_with([',', ')', ';', ']', '}'])
        && (content.contains(' ')
            || content.ends_with(['(', ',', '=', ':', '+', '[', '{'])
            || !looks::is_random(content));
    is_joined || is_closed || content.starts_with(' ')
}
