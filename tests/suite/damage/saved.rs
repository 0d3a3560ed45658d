//! Every store of files reads the same however its files were saved, and survives a crash in the middle of a write.

use chatport::ucf::{Note, Notes, Session};

use super::specimen::{SEPARATOR, Specimen};

type Change<'a> = &'a dyn Fn(&str) -> String;

/// The sound store's sessions, and those after each of its files has been put through `change`.
fn before_and_after(specimen: &Specimen, change: Change) -> [Vec<(Session, Notes)>; 2] {
    let sound = specimen.contents();
    let before = specimen.sessions();
    assert!(!before.is_empty(), "{}", specimen.client.name);
    let files = sound
        .split(|byte| *byte == SEPARATOR)
        .map(|file| change(str::from_utf8(file).unwrap()).into_bytes());
    specimen.fill(&files.collect::<Vec<_>>().join(&SEPARATOR));
    let after = specimen.sessions();
    specimen.fill(&sound);
    [before, after]
}

fn is_log(file: &str) -> bool {
    file.lines().count() > 1
        && file
            .lines()
            .all(|line| line.starts_with('{') && line.ends_with('}'))
}

#[test]
fn line_ends_a_bom_blank_lines_and_escaped_accents_change_nothing() {
    let escaped = |file: &str| {
        let unit = |unit: u16| {
            if unit < 128 {
                char::from(unit as u8).into()
            } else {
                format!("\\u{unit:04X}")
            }
        };
        file.encode_utf16().map(unit).collect::<String>()
    };
    let ways: [(&str, Change); 5] = [
        ("CRLF", &|file| file.replace('\n', "\r\n")),
        ("a BOM", &|file| format!("\u{FEFF}{file}")),
        ("blank lines", &|file| {
            format!("\n{}\n", file.replace('\n', "\n \n"))
        }),
        ("no last line end", &|file| file.trim_end().into()),
        ("escaped accents", &escaped),
    ];
    let mut faults = Vec::new();
    for specimen in Specimen::all()
        .into_iter()
        .filter(|specimen| !specimen.is_database())
    {
        for (way, change) in ways {
            let [before, after] = before_and_after(&specimen, change);
            faults.extend((before != after).then_some((specimen.client.name, way)));
        }
    }
    assert_eq!(faults, []);
}

#[test]
fn what_a_crash_leaves_in_a_log_costs_no_message_and_is_counted() {
    let tails = ["{\"type\":\"mess", "\0\0\0\0\0\0\0\0"];
    let ways: [fn(&str, &str) -> String; 2] = [
        |file, tail| format!("{file}{tail}"),
        |file, tail| {
            let (start, last) = file.trim_end().rsplit_once('\n').unwrap();
            format!("{start}\n{tail}{last}\n")
        },
    ];
    let mut faults = Vec::new();
    for specimen in Specimen::all()
        .into_iter()
        .filter(|specimen| !specimen.is_database())
    {
        let has_logs = specimen
            .contents()
            .split(|byte| *byte == SEPARATOR)
            .any(|f| is_log(str::from_utf8(f).unwrap()));
        for (tail, (number, way)) in tails
            .iter()
            .flat_map(|tail| ways.iter().enumerate().map(move |way| (tail, way)))
        {
            let change = |file: &str| {
                if is_log(file) {
                    way(file, tail)
                } else {
                    file.into()
                }
            };
            let [before, after] = before_and_after(&specimen, &change);
            let is_whole = before
                .iter()
                .map(|(session, _)| session)
                .eq(after.iter().map(|(session, _)| session));
            let is_counted = after
                .iter()
                .all(|(_, notes)| (notes.count(Note::DamagedRecord) > 0) == has_logs);
            faults.extend((!is_whole || !is_counted).then_some((
                specimen.client.name,
                tail,
                number,
                is_whole,
            )));
        }
    }
    assert_eq!(faults, []);
}

#[test]
fn half_a_surrogate_pair_in_a_prompt_becomes_a_replacement_character() {
    for specimen in Specimen::ported() {
        let [_, after] = before_and_after(&specimen, &|file| {
            file.replace("total off?", "total\\ud83d off?")
        });
        let prompt = after[0].0.messages[0]
            .prompt()
            .unwrap()
            .texts()
            .next()
            .unwrap()
            .to_string();
        assert!(
            prompt.starts_with("Why is the café's total\u{FFFD} off?"),
            "{}: {prompt}",
            specimen.client.name
        );
    }
}
