//! The sets of made-up credentials and of harmless text.
//!
//! In them `⏎`, `␍`, `⇥` and `␛` are control characters, and `‹a32›` is 32 random characters of an alphabet below.
//! `‹›` is nothing: it parts what a scanner would take for a real secret.

use chatport::passes::redact_text;
use regex::{Captures, Regex};

use super::MARKER;

pub struct Case {
    pub text: String,
    pub redacted: String,
}

fn alphabet(name: &str) -> Vec<char> {
    let digits = '0'..='9';
    let small = 'a'..='z';
    let capitals = 'A'..='Z';
    match name {
        "d" => digits.collect(),
        "h" => digits.chain('a'..='f').collect(),
        "H" => digits.chain('A'..='F').collect(),
        "l" => digits.chain(small).collect(),
        "U" => digits.chain(capitals).collect(),
        "a" => digits.chain(small).chain(capitals).collect(),
        "b" => [alphabet("a"), vec!['+', '/']].concat(),
        "u" => [alphabet("a"), vec!['-', '_']].concat(),
        _ => panic!("there is no alphabet {name}"),
    }
}

fn cases(set: &str) -> Vec<Case> {
    let random = Regex::new(r"‹(\w)(\d+)›").unwrap();
    let secret = Regex::new("«([^»]*)»").unwrap();
    let case = |line: &str| {
        let mut stream = blake3::Hasher::new().update(line.as_bytes()).finalize_xof();
        let line = random.replace_all(line, |sign: &Captures| {
            let alphabet = alphabet(&sign[1]);
            let mut bytes = vec![0; sign[2].parse().unwrap()];
            stream.fill(&mut bytes);
            bytes
                .iter()
                .map(|&byte| alphabet[usize::from(byte) % alphabet.len()])
                .collect::<String>()
        });
        let line = line
            .replace("‹›", "")
            .replace('⏎', "\n")
            .replace('␍', "\r")
            .replace('⇥', "\t")
            .replace('␛', "\x1b");
        Case {
            text: line.replace(['«', '»'], ""),
            redacted: secret.replace_all(&line, MARKER).into(),
        }
    };
    set.lines()
        .filter(|line| !line.is_empty() && !line.starts_with("## "))
        .map(case)
        .collect()
}

pub fn leaks() -> Vec<Case> {
    cases(include_str!("leaks.txt"))
}

pub fn harmless() -> Vec<Case> {
    cases(include_str!("harmless.txt"))
}

/// Asserts that each case, changed by `wrap`, loses its secrets and nothing else.
fn assert_exact(cases: &[Case], wrap: impl Fn(&str) -> String) {
    let results = cases
        .iter()
        .map(|case| (redact_text(&wrap(&case.text)), wrap(&case.redacted)));
    let wrong: Vec<String> = results
        .filter(|(got, wanted)| got != wanted)
        .map(|(got, _)| got)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn assert_exact_in_every_frame(cases: &[Case]) {
    assert_exact(cases, str::to_owned);
    assert_exact(cases, |text| {
        format!(
            "$ cat notes\r\n{}\r\ndone\r\n",
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        )
    });
    assert_exact(cases, |text| {
        serde_json::json!({ "output": text, "code": 0 }).to_string()
    });
}

#[test]
fn credentials_as_tools_print_them_are_replaced_and_nothing_around_them() {
    assert_exact_in_every_frame(&leaks());
}

#[test]
fn max_credentials_of_a_set_that_no_rule_was_fitted_to_are_replaced() {
    let cases = cases(include_str!("unseen.txt"));
    let exact = cases
        .iter()
        .filter(|case| redact_text(&case.text) == case.redacted)
        .count();
    assert!(exact * 10 >= cases.len() * 9, "{exact} of {}", cases.len());
}

#[test]
fn code_and_prose_pass_untouched() {
    assert_exact_in_every_frame(&harmless());
}
