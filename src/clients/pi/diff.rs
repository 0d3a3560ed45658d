//! The numbered diffs that edit cards draw: `-2|old` in omp, `-2 old` in pi. An added line has its number in the
//! new file, and any other line its number in the old one.

use std::fmt::Write;

use super::Flavor;
use crate::ucf::diff;

#[derive(Default)]
struct Hunk {
    old_start: i64,
    old_lines: i64,
    new_lines: i64,
    has_change: bool,
    body: String,
}

/// A row's sign, number and text.
fn row(line: &str) -> Option<(&str, u32, &str)> {
    let (sign, rest) = line
        .split_at_checked(1)
        .filter(|(sign, _)| ["+", "-", " "].contains(sign))?;
    let (number, text) = rest.trim_start_matches(' ').split_once(['|', ' '])?;
    Some((sign, number.parse().ok()?, text))
}

/// A numbered diff as a unified one, if it changes anything.
pub fn to_unified(numbered: &str) -> Option<String> {
    let mut hunks: Vec<Hunk> = Vec::new();
    let mut growth = 0;
    for (sign, number, text) in numbered.split('\n').filter_map(row) {
        let old_number = i64::from(number) - if sign == "+" { growth } else { 0 };
        if hunks
            .last()
            .is_none_or(|hunk| old_number > hunk.old_start + hunk.old_lines)
        {
            hunks.push(Hunk {
                old_start: old_number,
                ..Hunk::default()
            });
        }
        let hunk = hunks.last_mut()?;
        let old = i64::from(sign != "+");
        let new = i64::from(sign != "-");
        hunk.old_lines += old;
        hunk.new_lines += new;
        hunk.has_change |= old != new;
        hunk.body.extend([sign, text, "\n"]);
        growth += new - old;
    }
    let mut unified = String::new();
    let mut growth = 0;
    // omp adds lone lines that show the enclosing block.
    for Hunk {
        old_start,
        old_lines,
        new_lines,
        body,
        ..
    } in hunks.into_iter().filter(|hunk| hunk.has_change)
    {
        let range =
            |start: i64, lines: i64| format!("{},{lines}", (start - i64::from(lines == 0)).max(0));
        write!(
            unified,
            "@@ -{} +{} @@\n{body}",
            range(old_start, old_lines),
            range(old_start + growth, new_lines)
        )
        .ok()?;
        growth += new_lines - old_lines;
    }
    (!unified.is_empty()).then_some(unified)
}

/// A unified diff as a numbered one.
pub fn to_numbered(flavor: Flavor, unified: &str) -> String {
    let (separator, gap) = if flavor == Flavor::Omp {
        ('|', "")
    } else {
        (' ', "   ...")
    };
    let mut rows: Vec<String> = Vec::new();
    for diff::Hunk {
        old_start: mut old,
        new_start: mut new,
        lines,
    } in diff::hunks(unified)
    {
        if !rows.is_empty() {
            rows.push(gap.into());
        }
        for diff::Line { sign, text } in lines {
            rows.push(format!(
                "{sign}{}{separator}{text}",
                if sign == '+' { new } else { old }
            ));
            old += usize::from(sign != '+');
            new += usize::from(sign != '-');
        }
    }
    rows.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIFIED: &str = "@@ -1,2 +1,3 @@\n a|b\n-  x\n+  y\n+\n@@ -10,2 +11,1 @@\n 7 c\n-d\n";

    #[test]
    fn a_diff_keeps_its_lines_and_numbers_both_ways() {
        assert_eq!(
            to_numbered(Flavor::Omp, UNIFIED),
            " 1|a|b\n-2|  x\n+2|  y\n+3|\n\n 10|7 c\n-11|d"
        );
        for flavor in [Flavor::Omp, Flavor::Pi] {
            assert_eq!(to_unified(&to_numbered(flavor, UNIFIED)).unwrap(), UNIFIED);
        }
    }

    #[test]
    fn padding_gaps_and_lone_context_are_not_part_of_the_change() {
        let numbered = "  1 class A:\n    ...\n  9 x\n-10 y\n+10 z\n    ...";
        assert_eq!(
            to_unified(numbered).unwrap(),
            "@@ -9,2 +9,2 @@\n x\n-y\n+z\n"
        );
    }
}
