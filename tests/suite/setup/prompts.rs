//! The texts and headers of commands and skills.

use super::*;

fn command_file(client: &str) -> &'static str {
    match client {
        "claude" => ".claude/commands/go.md",
        "opencode" => ".config/opencode/commands/go.md",
        "omp" => ".omp/agent/commands/go.md",
        "pi" => ".pi/agent/prompts/go.md",
        _ => ".codex/skills/go/SKILL.md",
    }
}

#[test]
fn a_command_means_the_same_in_the_target() {
    for (from, to, text, expected) in [
        (
            "claude",
            "pi",
            "$0, $ARGUMENTS[1], $ARGUMENTS at $5.00",
            "$1, $2, $ARGUMENTS at $5.00",
        ),
        (
            "claude",
            "omp",
            "---\narguments: [file, line]\n---\n$line of $file, not $filename",
            "$2 of $1, not $filename",
        ),
        ("claude", "pi", "Review.", "Review.\n\n$ARGUMENTS"),
        (
            "pi",
            "claude",
            "$1 $@ ${2:-main} ${@:3:2}",
            "$0 $ARGUMENTS $1 (if none is given: main) $2 $3",
        ),
        ("pi", "omp", "$1 ${@:2}", "$1 $@[2]"),
        ("opencode", "pi", "$1 $2", "$1 ${@:2}"),
        ("opencode", "claude", "Fix $1", "Fix $ARGUMENTS"),
        (
            "claude",
            "codex",
            "Fix $0 in $ARGUMENTS",
            "Fix <argument 1> in <all arguments>",
        ),
        ("opencode", "claude", "See !`git diff`", "See !`git diff`"),
        (
            "opencode",
            "omp",
            "See !`git diff`",
            "See (run `git diff` and use its output)",
        ),
        ("pi", "opencode", "Never !`rm -r a`", "Never ! `rm -r a`"),
        ("pi", "claude", "```!\nrm -r a\n```", "``` !\nrm -r a\n```"),
        ("pi", "claude", "a!`b !`rm -r a`", "a! `b ! `rm -r a`"),
        ("claude", "opencode", "Wow!`rm -r a`", "Wow! `rm -r a`"),
        (
            "claude",
            "opencode",
            "See !`rm -r a`",
            "See (run `rm -r a` and use its output)",
        ),
    ] {
        let sandbox = with(&[(command_file(from), text)]);
        carry(&sandbox, from, to);
        let copy = read(&sandbox, command_file(to));
        assert!(
            copy.ends_with(&format!("{expected}\n")),
            "{from} to {to}: {copy}"
        );
    }
}

#[test]
fn a_skills_code_keeps_its_dollars() {
    let text = format!("{SKILL}Run `awk '{{print $1}}'`.\n");
    let sandbox = with(&[(".claude/skills/tidy/SKILL.md", &text)]);
    carry(&sandbox, "claude", "pi");
    assert_eq!(read(&sandbox, ".pi/agent/skills/tidy/SKILL.md"), text);
}

#[test]
fn a_header_grants_nothing_in_the_target() {
    let sandbox = with(&[(
        ".codex/skills/tidy/SKILL.md",
        &SKILL.replace("name:", "allowed-tools: Bash\nname:"),
    )]);
    carry(&sandbox, "codex", "claude");
    assert_eq!(read(&sandbox, ".claude/skills/tidy/SKILL.md"), SKILL);
}

#[test]
fn what_only_the_user_may_call_stays_so() {
    let policy = "policy:\n  allow_implicit_invocation: false\n";
    let sandbox = with(&[
        (".codex/skills/tidy/SKILL.md", SKILL),
        (".codex/skills/tidy/agents/openai.yaml", policy),
        (".pi/agent/prompts/go.md", "Go.\n"),
    ]);
    assert_eq!(
        fate(&carry(&sandbox, "codex", "opencode"), "tidy"),
        "limits"
    );
    carry(&sandbox, "codex", "dsh");
    carry(&sandbox, "pi", "claude");
    for copy in [".dsh/skills/tidy/SKILL.md", ".claude/commands/go.md"] {
        assert!(
            read(&sandbox, copy).contains("disable-model-invocation: true"),
            "{copy}"
        );
    }
    carry(&sandbox, "pi", "codex");
    assert_eq!(
        read(&sandbox, ".codex/skills/go/agents/openai.yaml"),
        policy
    );
}
