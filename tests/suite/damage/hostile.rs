//! Nothing inside a session decides where a file is written.

use std::collections::BTreeSet;

use chatport::clients::CLIENTS;
use chatport::export::Format;
use serde_json::json;

use crate::home::Home;

#[test]
fn no_id_title_or_path_leads_a_write_out_of_the_target() {
    let targets = CLIENTS
        .iter()
        .map(|client| client.name)
        .chain(Format::ALL.iter().map(|format| format.name()));
    for target in targets {
        let home = Home::new();
        let absolute = home.0.home.join("escaped");
        let document = |name: &str| {
            let image = json!({"type": "file", "path": name, "mediaType": name, "data": "R0lGODlhIAAgAAAAACw="});
            let call = json!({"type": "tool_call", "tool": name, "callId": name, "args": {}});
            let messages = json!([
                {"role": "user", "blocks": [{"type": "text", "text": name}, image]},
                {"role": "assistant", "modelId": name, "blocks": [call]},
            ]);
            let child = json!({"sessionId": name, "title": name, "parentCallId": name, "messages": messages});
            json!({
                "version": 2, "source": name, "sessionId": name, "title": name, "cwd": name, "branch": name,
                "messages": messages, "children": [child],
            })
        };
        let names = [
            "..",
            "../escaped",
            "../../escaped",
            "/../../../escaped",
            "..\\..\\escaped",
            "a/../../../../escaped",
        ];
        let lines: Vec<String> = names
            .into_iter()
            .chain(absolute.to_str())
            .map(|n| document(n).to_string())
            .collect();
        let input = home.0.write("in.jsonl", lines.join("\n"));
        let before: BTreeSet<_> = home.0.files("").into_keys().collect();

        let is_export = Format::named(target).is_some();
        let out: &[&str] = if is_export { &["-o", "~/.out"] } else { &[] };
        let port = [
            "port",
            "--all",
            "-f",
            "json",
            "-s",
            input.to_str().unwrap(),
            "-t",
            target,
            "--force",
            "--json",
        ];
        let outcome = home.0.json(&[&port, out].concat());
        assert_eq!(
            outcome["sessions"].as_array().unwrap().len(),
            lines.len(),
            "{target}"
        );

        let folder = |client: &str| match client {
            _ if is_export => ".out",
            "codex" => ".codex",
            "claudecode" => ".claude/projects",
            "opencode" => ".local/share/opencode",
            "grok" => ".grok/sessions",
            "t3" => ".t3/userdata",
            "synara" => ".synara/userdata",
            "zcode" => ".zcode/cli",
            "omp" => ".omp/agent",
            "pi" => ".pi/agent/sessions",
            _ => ".dsh",
        };
        let agent = ["t3", "synara"].contains(&target).then_some("codex");
        let own = [target]
            .into_iter()
            .chain(agent)
            .map(|client| home.0.home.join(folder(client)));
        let allowed: Vec<_> = own.chain([home.0.environment().state_folder()]).collect();
        for file in home
            .0
            .files("")
            .keys()
            .filter(|file| !before.contains(*file))
        {
            assert!(
                allowed.iter().any(|folder| file.starts_with(folder)),
                "{target}: {}",
                file.display()
            );
        }
        assert!(!home.0.home.with_file_name("escaped").exists(), "{target}");
    }
}
