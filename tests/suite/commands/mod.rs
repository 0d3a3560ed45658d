//! The everyday commands: the picker, `resume`, `search`, `mcp`, `doctor` and the help.

mod cache;
mod doctor;
mod help;
mod mcp;
#[cfg(unix)]
mod picker;
mod pipes;
mod resume;
#[cfg(unix)]
mod screen;
mod search;
mod show;
#[cfg(unix)]
mod tables;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sandbox::Sandbox;

const ROLLOUT: &str = include_str!("../../../examples/codex-session.jsonl");

fn id(day: u32) -> String {
    format!("019cb8{day:02}-5d00-7c21-9f3a-6b2e8d41c7a5")
}

/// A Codex session in `cwd`, held on this day of March, that opens with `prompt`.
fn codex_session(sandbox: &Sandbox, day: u32, cwd: &Path, prompt: &str) -> PathBuf {
    let escaped = |text: &str| {
        let quoted = Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let rollout = ROLLOUT
        .replace("019cb84a-5d00-7c21-9f3a-6b2e8d41c7a5", &id(day))
        .replace("2026-03-04", &format!("2026-03-{day:02}"))
        .replace("/home/dev/shop", &escaped(cwd.to_str().unwrap()))
        .replace(
            "The checkout total is one cent short. Find out why.",
            &escaped(prompt),
        );
    let name = format!("rollout-2026-03-{day:02}T10-00-00-{}.jsonl", id(day));
    sandbox.write(&format!(".codex/sessions/2026/03/{day:02}/{name}"), rollout)
}

/// Two sessions in the project, and a newer one elsewhere.
fn three_sessions() -> Sandbox {
    let sandbox = Sandbox::new();
    let blog = sandbox.home.join("blog");
    std::fs::create_dir(&blog).unwrap();
    codex_session(&sandbox, 1, &sandbox.project, "价格要四舍五入 in the cart");
    codex_session(&sandbox, 2, &sandbox.project, "Add a Coupon field");
    codex_session(&sandbox, 3, &blog, "Write about herons");
    sandbox
}

/// One field of each row.
fn column<'a>(rows: &'a Value, name: &str) -> Vec<&'a str> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[name].as_str().unwrap())
        .collect()
}

/// A program in `<home>/bin` that says where and how it was started, and exits with 7.
#[cfg(unix)]
fn stand_in(sandbox: &Sandbox, name: &str) {
    use std::os::unix::fs::PermissionsExt;
    let script = format!("#!/bin/sh\necho \"{name} $* in $(pwd -P)\"\nexit 7\n");
    let path = sandbox.write(&format!("bin/{name}"), script);
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}
