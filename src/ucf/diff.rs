//! The hunks of a unified diff. These have no file header and are often miscounted, so a header gives only their starts.

/// One stretch of a file, with its changes.
#[derive(Debug, PartialEq, Eq)]
pub struct Hunk<'a> {
    /// The number of its first line before the change.
    pub old_start: usize,
    /// The same after the change.
    pub new_start: usize,
    pub lines: Vec<Line<'a>>,
}

/// A line of a [`Hunk`], without its sign and line feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// `+`, `-` or a space.
    pub sign: char,
    pub text: &'a str,
}

impl<'a> Hunk<'a> {
    /// Its lines before the change.
    pub fn old_side(&self) -> impl Iterator<Item = &'a str> {
        self.lines
            .iter()
            .filter(|line| line.sign != '+')
            .map(|line| line.text)
    }

    /// Its lines after the change.
    pub fn new_side(&self) -> impl Iterator<Item = &'a str> {
        self.lines
            .iter()
            .filter(|line| line.sign != '-')
            .map(|line| line.text)
    }
}

pub fn hunks(unified: &str) -> Vec<Hunk<'_>> {
    let mut hunks: Vec<Hunk> = Vec::new();
    for line in unified.split_terminator('\n') {
        let start = |sign| {
            line.split_once(sign)?
                .1
                .split([',', ' '])
                .next()?
                .parse::<u32>()
                .ok()
        };
        if line.starts_with("@@") {
            let [old_start, new_start] = ['-', '+'].map(|sign| start(sign).unwrap_or(1) as usize);
            hunks.push(Hunk {
                old_start,
                new_start,
                lines: Vec::new(),
            });
            continue;
        }
        let line = match line.chars().next() {
            Some(sign @ ('+' | '-' | ' ')) => Line {
                sign,
                text: &line[1..],
            },
            // An editor has trimmed the space of an empty line.
            None => Line {
                sign: ' ',
                text: "",
            },
            // Such as "\ No newline at end of file".
            Some(_) => continue,
        };
        match hunks.last_mut() {
            Some(hunk) => hunk.lines.push(line),
            None => hunks.push(Hunk {
                old_start: 1,
                new_start: 1,
                lines: vec![line],
            }),
        }
    }
    hunks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_gives_each_hunks_starts_and_sides() {
        let [first, second] = &hunks(
            "@@ -4,2 +7 @@ fn a()\n a\n\n-b\n+c\r\n\\ No newline at end of file\n@@\n+d",
        )[..] else {
            panic!()
        };
        assert_eq!(
            [first.old_start, first.new_start, second.old_start],
            [4, 7, 1]
        );
        assert!(first.old_side().eq(["a", "", "b"]) && first.new_side().eq(["a", "", "c\r"]));
        assert!(second.old_side().eq([""; 0]) && second.new_side().eq(["d"]));
    }
}
