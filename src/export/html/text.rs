//! Session text as HTML in which it stays text.

use std::io::{self, Write};

use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, html,
};

use crate::export::{escape_html, printable};
use crate::storage::files::Sink;
use crate::ucf::{Diff, Text};

/// Text as it was written. A blank one is left out.
pub fn verbatim(out: &mut Sink, class: &str, text: &Text) -> io::Result<()> {
    if text.is_blank() {
        return Ok(());
    }
    // A browser drops the first line break after this tag.
    writeln!(out, "<pre class=\"{class}\">")?;
    escaped(out, &printable(text))?;
    writeln!(out, "</pre>")
}

pub fn diff(out: &mut Sink, diff: &Diff) -> io::Result<()> {
    write!(
        out,
        "<p class=\"path\">{}</p>\n<pre class=\"diff\">",
        escape_html(&diff.path)
    )?;
    for line in printable(&diff.unified).split_inclusive('\n') {
        let tag = match line.as_bytes().first() {
            Some(b'+') => "ins",
            Some(b'-') => "del",
            Some(b'@') => "i",
            _ => "span",
        };
        write!(out, "<{tag}>")?;
        escaped(out, line)?;
        write!(out, "</{tag}>")?;
    }
    writeln!(out, "</pre>")
}

/// How many lines the changes add and remove.
pub fn tally(diffs: &[Diff]) -> String {
    let mut added = 0;
    let mut removed = 0;
    for diff in diffs {
        for line in diff.unified.decode().lines() {
            added += usize::from(line.starts_with('+'));
            removed += usize::from(line.starts_with('-'));
        }
    }
    format!(" <ins>+{added}</ins> <del>−{removed}</del>")
}

/// Markdown, with its HTML shown as text, its images as links, and only its links to the web and to mail live.
pub fn prose(out: &mut Sink, text: &Text) -> io::Result<()> {
    let source = printable(text);
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut closers = Vec::new();
    let events = Parser::new_ext(&source, options).map(|event| match event {
        Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
        Event::SoftBreak => Event::HardBreak,
        Event::Start(Tag::HtmlBlock) => Event::Html("<pre class=\"said\">".into()),
        Event::End(TagEnd::HtmlBlock) => Event::Html("</pre>".into()),
        // The language would become a class, and the alignment a style that the page's policy forbids.
        Event::Start(Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::Start(Tag::Table(columns)) => {
            Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
        }
        Event::Start(
            Tag::Link {
                link_type,
                dest_url,
                ..
            }
            | Tag::Image {
                link_type,
                dest_url,
                ..
            },
        ) => {
            let scheme = if link_type == LinkType::Email {
                "mailto:"
            } else {
                ""
            };
            let address = escape_html(&format!("{scheme}{dest_url}"));
            let is_live = is_live(&address);
            closers.push(if is_live { "</a>" } else { "</u>" });
            let tag = if is_live { "a href" } else { "u title" };
            Event::InlineHtml(format!("<{tag}=\"{address}\">").into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            Event::InlineHtml(closers.pop().unwrap_or_default().into())
        }
        other => other,
    });
    writeln!(out, "<div class=\"prose\">")?;
    html::write_html_io(&mut *out, events)?;
    writeln!(out, "</div>")
}

fn is_live(address: &str) -> bool {
    let starts_with = |scheme: &&str| {
        address
            .get(..scheme.len())
            .is_some_and(|head| head.eq_ignore_ascii_case(scheme))
    };
    ["https://", "http://", "mailto:"].iter().any(starts_with)
}

/// Between tags, only `<` and `&` have a meaning.
fn escaped(out: &mut Sink, text: &str) -> io::Result<()> {
    let bytes = text.as_bytes();
    let mut done = 0;
    for found in memchr::memchr2_iter(b'<', b'&', bytes) {
        out.write_all(&bytes[done..found])?;
        out.write_all(if bytes[found] == b'<' {
            b"&lt;"
        } else {
            b"&amp;"
        })?;
        done = found + 1;
    }
    out.write_all(&bytes[done..])
}
