//! Reads a script that computes nothing: it calls tools with literal arguments, and prints what they give.

use rustc_hash::FxHashMap;

use crate::clients::codex::tools::TOOLS;
use crate::ucf::{Call, Json};

const MAX_DEPTH: usize = 32;

/// All that such a script does.
#[derive(Default)]
pub struct Plain {
    /// Its calls, with no ids.
    pub calls: Vec<Call>,
    /// For each text that it prints, the position of the call that gave it.
    pub printed: Vec<usize>,
}

/// What an expression stands for.
#[derive(Clone, Copy)]
enum Value {
    /// The result of the call at this position.
    One(usize),
    /// The results of `count` calls in a row.
    List { first: usize, count: usize },
}

struct Parser<'a> {
    rest: &'a str,
    constants: FxHashMap<&'a str, Json>,
    results: FxHashMap<&'a str, Value>,
    plain: Plain,
}

/// `None` for a script that does anything else, or calls nothing.
pub fn parse(source: &str) -> Option<Plain> {
    let mut parser = Parser {
        rest: source,
        constants: FxHashMap::default(),
        results: FxHashMap::default(),
        plain: Plain::default(),
    };
    loop {
        while parser.eat(";") {}
        if parser.rest.is_empty() {
            return Some(parser.plain).filter(|plain| !plain.calls.is_empty());
        }
        parser.statement()?;
    }
}

impl<'a> Parser<'a> {
    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with("//") {
            self.rest = self
                .rest
                .split_once('\n')
                .map_or("", |(_, rest)| rest.trim_start());
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_space();
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    fn word(&mut self) -> Option<&'a str> {
        self.skip_space();
        let end = self
            .rest
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(self.rest.len());
        let word;
        (word, self.rest) = self.rest.split_at(end);
        (!word.is_empty()).then_some(word)
    }

    fn eat_declaration(&mut self) -> bool {
        ["const ", "let ", "var "]
            .iter()
            .any(|keyword| self.eat(keyword))
    }

    /// Items up to and with a closing bracket.
    fn items<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat("]") {
            items.push(item(self)?);
            self.eat(",");
        }
        Some(items)
    }

    fn statement(&mut self) -> Option<()> {
        if self.eat_declaration() {
            return self.declaration();
        }
        if self.eat("for (") || self.eat("for(") {
            self.eat_declaration().then_some(())?;
            let item = self.word()?;
            self.expect("of ")?;
            let list = self.expression(0)?;
            self.expect(")")?;
            return self.loop_body(item, list);
        }
        if self.rest.starts_with("text(") || self.rest.starts_with("image(") {
            return self.print();
        }
        let value = self.expression(0)?;
        if self.eat(".forEach(") {
            let is_bracketed = self.eat("(");
            let item = self.word()?;
            if is_bracketed {
                self.expect(")")?;
            }
            self.expect("=>")?;
            self.loop_body(item, value)?;
            self.expect(")")?;
        }
        Some(())
    }

    fn declaration(&mut self) -> Option<()> {
        if self.eat("[") {
            let names = self.items(Self::word)?;
            self.expect("=")?;
            let Value::List { first, count } = self.expression(0)? else {
                return None;
            };
            self.results.extend(
                names
                    .into_iter()
                    .zip((first..first + count).map(Value::One)),
            );
            return Some(());
        }
        let name = self.word()?;
        self.expect("=")?;
        if let Some(literal) = self.literal() {
            self.constants.insert(name, literal);
        } else {
            let value = self.expression(0)?;
            self.results.insert(name, value);
        }
        Some(())
    }

    /// A body that only prints the item. A list is taken to be printed once, which bounds the work.
    fn loop_body(&mut self, item: &'a str, list: Value) -> Option<()> {
        let Value::List { first, count } = list else {
            return None;
        };
        let calls = self.plain.calls.len();
        let printed = self.plain.printed.len();
        self.results.insert(item, Value::One(usize::MAX));
        let is_block = self.eat("{");
        self.print()?;
        if is_block {
            self.eat(";");
            self.expect("}")?;
        }
        self.results.remove(item);
        let prints_item = self.plain.printed.split_off(printed) == [usize::MAX];
        self.plain.printed.extend(first..first + count);
        (prints_item && self.plain.calls.len() == calls && self.plain.printed.len() <= calls)
            .then_some(())
    }

    fn print(&mut self) -> Option<()> {
        let is_text = self.eat("text(");
        if !is_text {
            self.expect("image(")?;
        }
        let Value::One(call) = self.expression(0)? else {
            return None;
        };
        self.plain.printed.extend(is_text.then_some(call));
        self.expect(")")
    }

    fn expression(&mut self, depth: usize) -> Option<Value> {
        let mut value = if self.eat("(") || self.eat("JSON.stringify(") {
            let inner = (depth < MAX_DEPTH).then(|| self.expression(depth + 1))??;
            self.expect(")").map(|()| inner)?
        } else if !self.eat("await ") {
            let name = self.word()?;
            *self.results.get(name)?
        } else if self.eat("Promise.all(") {
            self.expect("[")?;
            let first = self.plain.calls.len();
            let count = self.items(Self::call)?.len();
            self.expect(")").map(|()| Value::List { first, count })?
        } else {
            Value::One(self.call()?)
        };
        if let Value::List { first, count } = value
            && self.eat("[")
        {
            value = Value::One(
                first
                    + self
                        .word()?
                        .parse::<usize>()
                        .ok()
                        .filter(|index| *index < count)?,
            );
            self.expect("]")?;
        }
        let _ = self.eat(".output") || self.eat(".image_url");
        Some(value)
    }

    fn call(&mut self) -> Option<usize> {
        self.expect("tools.")?;
        let name = self.word()?;
        self.expect("(")?;
        // A constant is used up, so that a short script cannot stand for a great many long calls.
        let args = self.literal().or_else(|| {
            let constant = self.word()?;
            self.constants.remove(constant)
        })?;
        self.expect(")")?;
        self.plain.calls.push(TOOLS.call("", name, args));
        Some(self.plain.calls.len() - 1)
    }

    fn literal(&mut self) -> Option<Json> {
        self.skip_space();
        if let Some(template) = self.rest.strip_prefix("String.raw`") {
            let (body, rest) = split_template(template)?;
            self.rest = rest;
            return Some(Json::of(&body));
        }
        let (json5, rest) = split_literal(self.rest)?;
        let parsed = serde_json::from_str(&json5).ok();
        let parsed = parsed.or_else(|| {
            json5::from_str::<serde_json::Value>(&json5)
                .ok()
                .map(|v| Json::of(&v))
        })?;
        self.rest = rest;
        Some(parsed)
    }
}

/// The string or object that `source` starts with, as JSON5, and the rest.
fn split_literal(source: &str) -> Option<(String, &str)> {
    source.starts_with(['{', '"', '\'', '`']).then_some(())?;
    let mut json5 = String::new();
    let mut rest = source;
    let mut depth = 0_usize;
    loop {
        let (plain, marked) = rest.split_at(rest.find(['{', '}', '[', ']', '"', '\'', '`', '/'])?);
        json5 += plain;
        let (mark, after) = marked.split_at(1);
        rest = after;
        match mark {
            "{" | "[" if depth < MAX_DEPTH => depth += 1,
            "}" | "]" => depth = depth.checked_sub(1)?,
            "\"" | "'" => {
                let body;
                (body, rest) = split_quoted(after, mark.as_bytes()[0])?;
                json5.extend([mark, body]);
            }
            "`" => {
                let body;
                (body, rest) = split_template(after)?;
                json5 += &quoted(body);
            }
            _ => return None,
        }
        json5 += if mark == "`" { "" } else { mark };
        if depth == 0 {
            return Some((json5, rest));
        }
    }
}

/// What lies before and after the closing quote.
fn split_quoted(source: &str, quote: u8) -> Option<(&str, &str)> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(quote, b'\\', source.as_bytes().get(at..)?)?;
        if source.as_bytes()[at] == quote {
            return Some((&source[..at], &source[at + 1..]));
        }
        at += 2;
    }
}

/// The same for a template, unless it has a placeholder.
fn split_template(source: &str) -> Option<(&str, &str)> {
    let is_escaped = |before: &str| (before.len() - before.trim_end_matches('\\').len()) % 2 == 1;
    split_quoted(source, b'`').filter(|(body, _)| {
        body.match_indices("${")
            .all(|(at, _)| is_escaped(&body[..at]))
    })
}

/// A template's body as a JSON5 string, which has the same escapes but no bare line ends.
fn quoted(body: &str) -> String {
    let mut string = String::from('"');
    let mut characters = body.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => string.extend(['\\'].into_iter().chain(characters.next())),
            '"' => string += "\\\"",
            '\n' => string += "\\n",
            _ => string.push(character),
        }
    }
    string + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(source: &str) -> Option<(Vec<String>, Vec<usize>)> {
        let Plain { calls, printed } = parse(source)?;
        Some((
            calls
                .iter()
                .map(|call| format!("{} {}", call.name, call.args.as_str()))
                .collect(),
            printed,
        ))
    }

    #[test]
    fn one_call_is_recognised_however_it_is_printed() {
        for source in [
            r#"text(await tools.exec_command({"cmd":"ls }"}));"#,
            "// @exec: {}\nconst r = await tools.exec_command({cmd: 'ls }',});\ntext(r.output);\n",
            r#"text((await tools.exec_command({cmd:"ls }"})).output)"#,
            r#"const args = {cmd:"ls }"}; const r = await tools.exec_command(args); text(JSON.stringify(r))"#,
            "const r = await Promise.all([tools.exec_command({cmd: `ls }`})]); text(r[0].output)",
        ] {
            assert_eq!(
                read(source),
                Some((vec![r#"exec_command {"cmd":"ls }"}"#.into()], vec![0])),
                "{source}"
            );
        }
    }

    #[test]
    fn several_calls_are_recognised_with_the_order_of_their_outputs() {
        let both = "await Promise.all([\n  tools.a({}),\n  tools.b('x'),\n]);";
        for (source, printed) in [
            (
                "text(await tools.a({})); text(await tools.b('x'))".into(),
                vec![0, 1],
            ),
            (
                "await tools.a({})\ntext(await tools.b('x'))".into(),
                vec![1],
            ),
            (
                format!("const rs = {both} for (const r of rs) {{ text(r.output); }}"),
                vec![0, 1],
            ),
            (
                format!("const rs = {both} rs.forEach((r) => text(JSON.stringify(r)));"),
                vec![0, 1],
            ),
            (
                format!("const [p, q] = {both} text(q); text(p.output)"),
                vec![1, 0],
            ),
        ] {
            assert_eq!(
                read(&source),
                Some((vec!["a {}".into(), r#"b "x""#.into()], printed)),
                "{source}"
            );
        }
    }

    #[test]
    fn a_template_without_placeholders_is_a_string() {
        assert_eq!(
            read("await tools.p(`a\n\"\\`\\${b}\\t`)").unwrap().0,
            [r#"p "a\n\"`${b}\t""#]
        );
        assert_eq!(
            read("const p = String.raw`a\\n`; await tools.p(p)")
                .unwrap()
                .0,
            [r#"p "a\\n""#]
        );
    }

    #[test]
    fn a_script_that_computes_anything_is_not_plain() {
        for source in [
            r#"text(await tools.exec_command({cmd: "ls " + folder}))"#,
            "text(await tools.exec_command({cmd: `ls ${folder}`}))",
            r#"if (x) await tools.exec_command({cmd: "ls"})"#,
            r#"const r = await tools.exec_command({cmd: "ls"}); text(r.output.length)"#,
            r#"const r = await tools.exec_command({cmd: "ls"}); text(r.output[0])"#,
            r#"const p = "a"; await tools.apply_patch(p + "b")"#,
            "const rs = await Promise.all([tools.a({}), tools.b({})]); for (const r of rs) text(await tools.c({}))",
            "const rs = await Promise.all([tools.a({}), tools.b({})]); for (const r of rs) text(rs[0])",
            &format!("await tools.x({{a:{}}})", "[".repeat(100_000)),
            &"(".repeat(100_000),
        ] {
            assert!(parse(source).is_none(), "{source}");
        }
    }
}
