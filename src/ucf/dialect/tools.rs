//! A client's tools as one table, which turns its calls into [`Action`]s and actions into its calls.

use std::borrow::Cow;

use serde::Serialize;

use crate::ucf::{Action, ArgValue, Call, Json, Param, Raw, Text, ToolKind, patch};

/// A client's tools. Every row is read; an action is written with the first row that holds it exactly.
pub struct Toolbox(pub &'static [Tool]);

/// One tool of a client.
#[derive(Clone, Copy)]
pub struct Tool {
    kind: ToolKind,
    name: &'static str,
    args: &'static [Arg],
    writable: bool,
    shape: Option<Shape>,
}

type Shape = (fn(&Json) -> Option<Action>, fn(&Action) -> Option<Json>);

/// One argument of a [`Tool`].
#[derive(Clone, Copy)]
pub struct Arg {
    key: &'static str,
    param: Option<Param>,
    required: bool,
    absolute: bool,
    fixed: Option<bool>,
    fallback: Option<fn(&Action) -> Text>,
    read: Option<fn(&Raw) -> Option<ArgValue>>,
    write: Option<fn(&ArgValue) -> Option<Json>>,
}

impl Arg {
    /// The key of a tool whose whole input is one free-form string.
    pub const WHOLE: &'static str = "";

    /// An argument that changes nothing about what the call did, such as a timeout. It is not carried.
    pub const fn ignored(key: &'static str) -> Self {
        Self {
            key,
            param: None,
            required: false,
            absolute: false,
            fixed: None,
            fallback: None,
            read: None,
            write: None,
        }
    }

    /// An argument that may be left out.
    pub const fn optional(key: &'static str, param: Param) -> Self {
        Self {
            param: Some(param),
            ..Self::ignored(key)
        }
    }

    /// An argument that every call has.
    pub const fn required(key: &'static str, param: Param) -> Self {
        Self {
            required: true,
            ..Self::optional(key, param)
        }
    }

    /// A flag without which the tool does something else. It is always written, and a call fits only if it has it.
    pub const fn fixed(key: &'static str, value: bool) -> Self {
        Self {
            fixed: Some(value),
            ..Self::ignored(key)
        }
    }

    /// The client wants this path absolute.
    pub const fn absolute(self) -> Self {
        Self {
            absolute: true,
            ..self
        }
    }

    /// The client needs a value here even when the action has none.
    pub const fn or(self, fallback: fn(&Action) -> Text) -> Self {
        Self {
            fallback: Some(fallback),
            ..self
        }
    }

    /// The client's value has a shape of its own when read. `None` means that the call does not fit.
    pub const fn read_with(self, read: fn(&Raw) -> Option<ArgValue>) -> Self {
        Self {
            read: Some(read),
            ..self
        }
    }

    /// This command is a PowerShell script. It is read as the line that runs it from any other shell.
    pub const fn in_powershell(self) -> Self {
        self.read_with(|raw| {
            let script = Text::from_raw(raw)?.decode().replace('\'', r"'\''");
            Some(ArgValue::Text(format!("pwsh -Command '{script}'").into()))
        })
    }

    /// The client's value has a shape of its own when written. `None` means that the action does not fit.
    pub const fn write_with(self, write: fn(&ArgValue) -> Option<Json>) -> Self {
        Self {
            write: Some(write),
            ..self
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Written<'a> {
    Same(&'a ArgValue),
    Made(Text),
    Shaped(Json),
}

impl Tool {
    /// A tool that the client offers today.
    pub const fn new(kind: ToolKind, name: &'static str, args: &'static [Arg]) -> Self {
        Self {
            kind,
            name,
            args,
            writable: true,
            shape: None,
        }
    }

    /// A tool of older releases: read, never written.
    pub const fn read_only(kind: ToolKind, name: &'static str, args: &'static [Arg]) -> Self {
        Self {
            writable: false,
            ..Self::new(kind, name, args)
        }
    }

    /// A tool that does not have one key for each parameter. Each function gives `None` for what does not fit.
    pub const fn shaped(
        kind: ToolKind,
        name: &'static str,
        read: fn(&Json) -> Option<Action>,
        write: fn(&Action) -> Option<Json>,
    ) -> Self {
        Self {
            shape: Some((read, write)),
            ..Self::new(kind, name, &[])
        }
    }

    /// A tool that is never written, and whose calls `read` puts in the terms of another.
    pub const fn paraphrased(
        kind: ToolKind,
        name: &'static str,
        read: fn(&Json) -> Option<Action>,
    ) -> Self {
        Self::shaped(kind, name, read, |_| None)
    }

    fn read(&self, members: &[(Cow<str>, &Raw)]) -> Option<Action> {
        let mut action = Action::new(self.kind);
        for (key, raw) in members.iter().filter(|(_, raw)| raw.get() != "null") {
            let arg = self.args.iter().find(|arg| arg.key == key)?;
            if let Some(param) = arg.param {
                action.set(
                    param,
                    arg.read.map_or_else(|| param.read(raw), |read| read(raw))?,
                );
            }
        }
        let given = |arg: &Arg| arg.param.is_some_and(|param| action.get(param).is_some());
        let flag = |arg: &Arg| {
            members
                .iter()
                .find(|(key, _)| key == arg.key)?
                .1
                .get()
                .parse()
                .ok()
        };
        let met = |arg: &Arg| {
            (!arg.required || given(arg)) && (arg.fixed.is_none() || arg.fixed == flag(arg))
        };
        self.args.iter().all(met).then_some(action)
    }

    fn write(&self, action: &Action, cwd: &str) -> Option<Json> {
        if let Some((_, write)) = self.shape.filter(|_| self.kind == action.kind) {
            return write(action);
        }
        let has_place = |param| {
            param == Param::Description || self.args.iter().any(|arg| arg.param == Some(param))
        };
        if !self.writable
            || self.kind != action.kind
            || !action.args().iter().all(|(param, _)| has_place(*param))
        {
            return None;
        }
        let mut members = Vec::with_capacity(self.args.len());
        for arg in self.args {
            let written = match (
                arg.param.and_then(|param| action.get(param)),
                arg.write,
                arg.fallback,
            ) {
                (Some(value), Some(write), _) => Written::Shaped(write(value)?),
                (Some(ArgValue::Text(path)), ..) if arg.absolute => {
                    Written::Made(patch::absolute(path, cwd))
                }
                (Some(value), ..) => Written::Same(value),
                (None, _, Some(fallback)) => Written::Made(fallback(action)),
                (None, ..) if arg.required => return None,
                (None, ..) if arg.fixed.is_some() => Written::Shaped(Json::of(&arg.fixed)),
                (None, ..) => continue,
            };
            members.push((arg.key, written));
        }
        Some(match &members[..] {
            [(Arg::WHOLE, whole)] => Json::of(whole),
            _ => Json::object(&members),
        })
    }
}

impl Toolbox {
    /// A call of this client's, with its action if the arguments fit a row exactly.
    pub fn call(&self, id: impl Into<String>, name: impl Into<String>, args: Json) -> Call {
        let call = Call::new(id, name, args);
        Call {
            action: self.action(&call.name, &call.args),
            ..call
        }
    }

    /// What a call of this client's does, if the arguments fit a row exactly.
    pub fn action(&self, name: &str, args: &Json) -> Option<Action> {
        let mut rows = self.0.iter().filter(|tool| tool.name == name).peekable();
        rows.peek()?;
        let members = if args.is_object() {
            args.members()?
        } else {
            vec![(Arg::WHOLE.into(), args.raw())]
        };
        rows.find_map(|tool| {
            tool.shape
                .map_or_else(|| tool.read(&members), |(read, _)| read(args))
        })
    }

    /// Whether the client has a tool of this name.
    pub fn knows(&self, name: &str) -> bool {
        self.0.iter().any(|tool| tool.name == name)
    }

    /// Whether one of its tools holds this very action.
    pub fn takes(&self, action: &Action) -> bool {
        self.0.iter().any(|tool| tool.write(action, "").is_some())
    }

    /// Makes `call` a call of one of this client's tools, if one does exactly the same. `cwd` is where it ran.
    pub fn adopt(&self, call: &mut Call, cwd: &str) -> bool {
        let write = |action: &Action| {
            self.0
                .iter()
                .find_map(|tool| Some((tool.name, tool.write(action, cwd)?)))
        };
        let Some((name, args)) = call.action.as_ref().and_then(write).or_else(|| {
            let action = equivalent(call, cwd)?;
            let written = write(&action)?;
            call.action = Some(action);
            Some(written)
        }) else {
            return false;
        };
        (call.name, call.args) = (name.into(), args);
        true
    }
}

/// Another way to do exactly the same, for a client that lacks the first.
fn equivalent(call: &Call, cwd: &str) -> Option<Action> {
    let action = call.action.as_ref()?;
    match action.kind {
        ToolKind::Shell => {
            let mut moved = action.clone();
            let ArgValue::Text(folder) = moved.remove(Param::Workdir)? else {
                return None;
            };
            let folder = folder.decode();
            if ["", ".", cwd].contains(&&*folder) {
                return Some(moved);
            }
            let change = format!("cd {} && ", shlex::try_quote(&folder).ok()?);
            Some(moved.with(
                Param::Command,
                action.text(Param::Command)?.wrapped(&change, ""),
            ))
        }
        ToolKind::ViewImage => {
            Some(Action::new(ToolKind::Read).with(Param::Path, action.text(Param::Path)?.clone()))
        }
        ToolKind::Read
            if call
                .result
                .as_ref()
                .is_some_and(|result| !result.files.is_empty()) =>
        {
            Some(
                Action::new(ToolKind::ViewImage)
                    .with(Param::Path, action.text(Param::Path)?.clone()),
            )
        }
        ToolKind::Patch => patch::to_edit(action.text(Param::Patch)?),
        ToolKind::Edit | ToolKind::Write => patch::from_edit(call),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: Toolbox = Toolbox(&[
        Tool::new(
            ToolKind::Shell,
            "run",
            &[
                Arg::required("cmd", Param::Command),
                Arg::optional("dir", Param::Workdir),
                Arg::ignored("wait"),
            ],
        ),
        Tool::new(
            ToolKind::Patch,
            "patch",
            &[Arg::required(Arg::WHOLE, Param::Patch)],
        ),
    ]);
    const TARGET: Toolbox = Toolbox(&[
        Tool::new(
            ToolKind::Shell,
            "sh",
            &[Arg::required("command", Param::Command)],
        ),
        Tool::new(
            ToolKind::Write,
            "put",
            &[
                Arg::required("file", Param::Path).absolute(),
                Arg::required("text", Param::Content),
            ],
        ),
    ]);

    fn adopted(name: &str, args: &str) -> String {
        let mut call = SOURCE.call("1", name, serde_json::from_str(args).unwrap());
        TARGET.adopt(&mut call, "/shop");
        format!("{} {}", call.name, call.args.as_str())
    }

    #[test]
    fn a_call_that_fits_becomes_the_targets_own() {
        assert_eq!(
            adopted("run", r#"{"cmd":"ls","dir":"/shop","wait":5}"#),
            r#"sh {"command":"ls"}"#
        );
        assert_eq!(
            adopted("run", r#"{"cmd":"ls","dir":"/my app"}"#),
            r#"sh {"command":"cd '/my app' && ls"}"#
        );
        assert_eq!(
            adopted(
                "patch",
                r#""*** Begin Patch\n*** Add File: a\n+x\n*** End Patch""#
            ),
            r#"put {"file":"/shop/a","text":"x\n"}"#
        );
    }

    #[test]
    fn a_call_with_an_unknown_argument_stays_as_it_is() {
        assert_eq!(
            adopted("run", r#"{"cmd":"ls","user":"root"}"#),
            r#"run {"cmd":"ls","user":"root"}"#
        );
    }
}
