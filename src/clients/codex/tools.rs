//! Codex's tools.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::storage::jsonl;
use crate::ucf::dialect::{Arg, Tool, Toolbox};
use crate::ucf::{
    Action, ArgValue, Choice, Json, Param, Raw, Text, Todo, TodoStatus, ToolKind, patch,
};

pub const EXEC_COMMAND: &str = "exec_command";
pub const APPLY_PATCH: &str = "apply_patch";
pub const VIEW_IMAGE: &str = "view_image";
pub const WEB_SEARCH: &str = "web_search";
pub const LOCAL_SHELL: &str = "local_shell";
pub const SPAWN_AGENT: &str = "spawn_agent";

/// The arguments of a tool that runs commands: the given one, and those that all such tools have had.
const fn shell(command: Arg) -> [Arg; 13] {
    [
        command,
        Arg::optional("workdir", Param::Workdir),
        Arg::ignored("yield_time_ms"),
        Arg::ignored("max_output_tokens"),
        Arg::ignored("timeout_ms"),
        Arg::ignored("timeout"),
        Arg::ignored("tty"),
        Arg::ignored("login"),
        Arg::ignored("shell"),
        Arg::ignored("justification"),
        Arg::ignored("prefix_rule"),
        Arg::ignored("sandbox_permissions"),
        Arg::ignored("with_escalated_permissions"),
    ]
}

const ARGV: Arg =
    Arg::required("command", Param::Command).read_with(|raw| command_line(raw).map(ArgValue::Text));
const PATCH_ARGV: Arg = Arg::required("command", Param::Patch).read_with(patch_in_argv);

pub static TOOLS: Toolbox = Toolbox(&[
    Tool::paraphrased(ToolKind::Patch, EXEC_COMMAND, patch_in_heredoc),
    Tool::paraphrased(ToolKind::Patch, "shell_command", patch_in_heredoc),
    Tool::paraphrased(ToolKind::Patch, "shell", patch_in_heredoc),
    Tool::new(
        ToolKind::Shell,
        EXEC_COMMAND,
        &shell(Arg::required("cmd", Param::Command)),
    ),
    Tool::read_only(
        ToolKind::Shell,
        "shell_command",
        &shell(Arg::required("command", Param::Command)),
    ),
    Tool::read_only(
        ToolKind::Patch,
        "shell",
        &[
            PATCH_ARGV,
            Arg::ignored("workdir"),
            Arg::ignored("timeout_ms"),
        ],
    ),
    Tool::read_only(ToolKind::Shell, "shell", &shell(ARGV)),
    Tool::read_only(
        ToolKind::Shell,
        LOCAL_SHELL,
        &[
            ARGV,
            Arg::optional("working_directory", Param::Workdir),
            Arg::ignored("type"),
            Arg::ignored("timeout_ms"),
            Arg::ignored("env"),
        ],
    ),
    Tool::new(
        ToolKind::Patch,
        APPLY_PATCH,
        &[Arg::required(Arg::WHOLE, Param::Patch)],
    ),
    Tool::read_only(
        ToolKind::Patch,
        APPLY_PATCH,
        &[Arg::required("input", Param::Patch).read_with(only_patch)],
    ),
    Tool::new(
        ToolKind::ViewImage,
        VIEW_IMAGE,
        &[Arg::required("path", Param::Path), Arg::ignored("detail")],
    ),
    Tool::new(
        ToolKind::WebSearch,
        WEB_SEARCH,
        &[Arg::required("query", Param::Query), Arg::ignored("type")],
    ),
    Tool::read_only(
        ToolKind::WebSearch,
        WEB_SEARCH,
        &[
            Arg::required("queries", Param::Query).read_with(queries),
            Arg::ignored("query"),
            Arg::ignored("type"),
        ],
    ),
    Tool::read_only(
        ToolKind::WebFetch,
        WEB_SEARCH,
        &[Arg::required("url", Param::Url), Arg::ignored("type")],
    ),
    Tool::new(
        ToolKind::Todo,
        "update_plan",
        &[
            Arg::optional("explanation", Param::Description),
            Arg::required("plan", Param::Todos)
                .read_with(read_plan)
                .write_with(write_plan),
        ],
    ),
    Tool::new(
        ToolKind::Ask,
        "request_user_input",
        &[Arg::required("questions", Param::Questions).write_with(write_questions)],
    ),
    Tool::new(
        ToolKind::Subagent,
        SPAWN_AGENT,
        &[
            Arg::optional("task_name", Param::Description)
                .write_with(write_task_name)
                .or(|_| "task".into()),
            Arg::required("message", Param::Prompt),
            Arg::ignored("fork_turns"),
            Arg::ignored("fork_context"),
            Arg::ignored("agent_type"),
            Arg::ignored("model"),
            Arg::ignored("reasoning_effort"),
        ],
    ),
]);

/// A program and its arguments as a command line; for a shell, the script that it was given.
pub fn command_line(argv: &Raw) -> Option<Text> {
    let mut argv: Vec<Text> = jsonl::parse(argv)?;
    if let [program, flags @ .., _] = &argv[..] {
        let program = program
            .escaped()
            .rsplit(['/', '\\'])
            .next()?
            .trim_end_matches(".exe");
        let is_shell = [
            "bash",
            "zsh",
            "sh",
            "dash",
            "fish",
            "pwsh",
            "powershell",
            "cmd",
        ]
        .contains(&program);
        if is_shell
            && flags
                .last()
                .is_some_and(|flag| ["-c", "-lc", "-Command", "/c"].contains(&flag.escaped()))
        {
            return argv.pop();
        }
    }
    let words: Vec<_> = argv.iter().map(Text::decode).collect();
    shlex::try_join(words.iter().map(|word| &**word))
        .ok()
        .map(Text::from)
}

/// Any free-form call of another client's is wrapped under the same key.
fn only_patch(input: &Raw) -> Option<ArgValue> {
    Text::from_raw(input)
        .filter(|text| text.opening().starts_with("*** Begin Patch"))
        .map(ArgValue::Text)
}

fn patch_in_argv(argv: &Raw) -> Option<ArgValue> {
    let (program, patch): (&str, Text) = jsonl::parse(argv)?;
    (program == APPLY_PATCH).then_some(ArgValue::Text(patch))
}

/// Codex applies `apply_patch <<'EOF'` itself, and no shell has such a command.
fn patch_in_heredoc(args: &Json) -> Option<Action> {
    static OPENING: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"apply_patch <<"));
    #[derive(Deserialize)]
    struct Command {
        #[serde(alias = "command")]
        cmd: Json,
        workdir: Option<String>,
    }
    OPENING.find(args.as_str().as_bytes())?;
    let Command { cmd, workdir } = args.parse()?;
    let command = Text::from_raw(cmd.raw()).or_else(|| command_line(cmd.raw()))?;
    let command = command.decode();
    let (quoted, rest) = command.strip_prefix("apply_patch <<")?.split_once('\n')?;
    let body = rest
        .trim_end()
        .strip_suffix(quoted.trim().trim_matches(['\'', '"']))?;
    patch::parse(body)?;
    Some(Action::new(ToolKind::Patch).with(
        Param::Patch,
        patch::rooted(body, workdir.as_deref().unwrap_or_default()),
    ))
}

fn queries(list: &Raw) -> Option<ArgValue> {
    Some(ArgValue::Text(
        Text::join(&jsonl::parse::<Vec<Text>>(list)?, "; ").into_owned(),
    ))
}

#[derive(Serialize, Deserialize)]
struct PlanStep<T> {
    step: T,
    status: TodoStatus,
}

fn read_plan(plan: &Raw) -> Option<ArgValue> {
    let steps: Vec<PlanStep<Text>> = jsonl::parse(plan)?;
    Some(ArgValue::Todos(
        steps
            .into_iter()
            .map(|PlanStep { step, status }| Todo {
                content: step,
                status,
            })
            .collect(),
    ))
}

fn write_plan(todos: &ArgValue) -> Option<Json> {
    let ArgValue::Todos(todos) = todos else {
        return None;
    };
    Some(Json::of(
        &todos
            .iter()
            .map(|todo| PlanStep {
                step: &todo.content,
                status: todo.status,
            })
            .collect::<Vec<_>>(),
    ))
}

fn write_questions(questions: &ArgValue) -> Option<Json> {
    #[derive(Serialize)]
    struct Asked<'a> {
        id: String,
        header: &'a Text,
        question: &'a Text,
        options: &'a [Choice],
    }
    let ArgValue::Questions(questions) = questions else {
        return None;
    };
    let asked = questions.iter().zip(1..).map(|(one, number)| {
        let id = format!("question_{number}");
        (!one.multi_select).then_some(Asked {
            id,
            header: &one.header,
            question: &one.question,
            options: &one.options,
        })
    });
    Some(Json::of(&asked.collect::<Option<Vec<_>>>()?))
}

fn write_task_name(description: &ArgValue) -> Option<Json> {
    let ArgValue::Text(description) = description else {
        return None;
    };
    Some(Json::of(&task_name(&description.decode())))
}

/// A title as the name of an agent, which has only lowercase letters, digits and underscores.
pub fn task_name(title: &str) -> String {
    let words = title
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(6);
    let name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    if name.is_empty() || name == "root" {
        "task".into()
    } else {
        name
    }
}
