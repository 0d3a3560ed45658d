//! Claude Code's tools.

use serde::{Deserialize, Serialize};

use crate::ucf::dialect::{Arg, Tool, Toolbox};
use crate::ucf::{Action, ArgValue, Json, Param, Text, TodoStatus, ToolKind, title};

const COMMAND: Arg = Arg::required("command", Param::Command);
const FILE: Arg = Arg::required("file_path", Param::Path).absolute();
const PATTERN: Arg = Arg::required("pattern", Param::Pattern);
const FOLDER: Arg = Arg::optional("path", Param::Path).absolute();
const AGENT: &[Arg] = &[
    Arg::optional("description", Param::Description).or(task_name),
    Arg::required("prompt", Param::Prompt),
    Arg::ignored("subagent_type"),
    Arg::ignored("run_in_background"),
    Arg::ignored("model"),
    Arg::ignored("effort"),
    Arg::ignored("name"),
];

const fn shell(command: Arg) -> [Arg; 5] {
    [
        command,
        Arg::optional("description", Param::Description),
        Arg::ignored("timeout"),
        Arg::ignored("run_in_background"),
        Arg::ignored("dangerouslyDisableSandbox"),
    ]
}

pub static TOOLS: Toolbox = Toolbox(&[
    Tool::new(ToolKind::Shell, "Bash", &shell(COMMAND)),
    Tool::read_only(
        ToolKind::Shell,
        "PowerShell",
        &shell(COMMAND.in_powershell()),
    ),
    Tool::new(
        ToolKind::Read,
        "Read",
        &[
            FILE,
            Arg::optional("offset", Param::Offset),
            Arg::optional("limit", Param::Limit),
        ],
    ),
    Tool::new(
        ToolKind::Write,
        "Write",
        &[FILE, Arg::required("content", Param::Content)],
    ),
    Tool::new(
        ToolKind::Edit,
        "Edit",
        &[
            FILE,
            Arg::required("old_string", Param::Old),
            Arg::required("new_string", Param::New),
            Arg::optional("replace_all", Param::ReplaceAll),
        ],
    ),
    Tool::new(
        ToolKind::Grep,
        "Grep",
        &[
            PATTERN,
            FOLDER,
            Arg::optional("glob", Param::Include),
            // Other agents' searches give lines, and this one gives file names unless it is told otherwise.
            Arg::ignored("output_mode").or(|_| "content".into()),
            Arg::ignored("-n"),
            Arg::ignored("head_limit"),
        ],
    ),
    Tool::paraphrased(ToolKind::Shell, "Grep", ripgrep),
    Tool::new(ToolKind::Glob, "Glob", &[PATTERN, FOLDER]),
    Tool::new(
        ToolKind::WebSearch,
        "WebSearch",
        &[Arg::required("query", Param::Query)],
    ),
    Tool::new(
        ToolKind::WebFetch,
        "WebFetch",
        &[
            Arg::required("url", Param::Url),
            Arg::optional("prompt", Param::Description).or(|_| "Read the page".into()),
        ],
    ),
    Tool::new(
        ToolKind::Todo,
        "TodoWrite",
        &[Arg::required("todos", Param::Todos).write_with(todos)],
    ),
    // A pass gives these their action, which takes the whole session.
    Tool::paraphrased(ToolKind::Todo, "TaskCreate", |_| None),
    Tool::paraphrased(ToolKind::Todo, "TaskUpdate", |_| None),
    Tool::new(
        ToolKind::Ask,
        "AskUserQuestion",
        &[Arg::required("questions", Param::Questions)],
    ),
    Tool::new(ToolKind::Subagent, "Agent", AGENT),
    Tool::read_only(ToolKind::Subagent, "Task", AGENT),
]);

/// Every argument of `Grep`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    r#type: Option<String>,
    #[serde(default)]
    output_mode: OutputMode,
    #[serde(rename = "-A")]
    after: Option<u64>,
    #[serde(rename = "-B")]
    before: Option<u64>,
    #[serde(rename = "-C")]
    around: Option<u64>,
    context: Option<u64>,
    #[serde(rename = "-n")]
    line_numbers: Option<bool>,
    #[serde(default, rename = "-i")]
    ignore_case: bool,
    #[serde(default, rename = "-o")]
    only_matching: bool,
    #[serde(default)]
    multiline: bool,
    head_limit: Option<u64>,
    offset: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    Content,
    #[default]
    FilesWithMatches,
    Count,
}

impl Search {
    /// The flags that shape the output. Context counts only where lines are shown, and `-C` overrides the other two.
    fn output_flags(&self) -> Vec<String> {
        match self.output_mode {
            OutputMode::FilesWithMatches => vec!["-l".into()],
            OutputMode::Count => vec!["-c".into()],
            OutputMode::Content => {
                let context = match self.context.or(self.around) {
                    Some(lines) => vec![("-C", Some(lines))],
                    None => vec![("-B", self.before), ("-A", self.after)],
                };
                let context = context
                    .into_iter()
                    .filter_map(|(flag, lines)| Some(format!("{flag}{}", lines?)));
                let numbers = (self.line_numbers != Some(false)).then(|| "-n".into());
                numbers
                    .into_iter()
                    .chain(self.only_matching.then(|| "-o".into()))
                    .chain(context)
                    .collect()
            }
        }
    }
}

/// `Grep` runs ripgrep. A search with options that other agents' tools lack is that command.
fn ripgrep(args: &Json) -> Option<Action> {
    let search: Search = args.parse()?;
    let flags = search.output_flags();
    let mut words = vec!["rg", "--hidden"];
    words.extend(flags.iter().map(String::as_str));
    words.extend(search.ignore_case.then_some("-i"));
    words.extend(
        search
            .multiline
            .then_some(["-U", "--multiline-dotall"])
            .into_iter()
            .flatten(),
    );
    words.extend(search.r#type.iter().flat_map(|name| ["--type", name]));
    // The tool takes several patterns, parted by spaces or by commas outside braces.
    let globs = search
        .glob
        .iter()
        .flat_map(|globs| globs.split_whitespace());
    let globs =
        globs.flat_map(|glob| glob.split(move |character| character == ',' && !glob.contains('{')));
    words.extend(globs.flat_map(|glob| ["--glob", glob]));
    words.extend(["--", &search.pattern]);
    words.extend(search.path.as_deref());
    let skip = search
        .offset
        .filter(|lines| *lines > 0)
        .map(|lines| format!("tail -n +{}", lines.saturating_add(1)));
    let limit = search
        .head_limit
        .filter(|lines| *lines > 0)
        .map(|lines| format!("head -n {lines}"));
    let pipeline: Vec<String> = [shlex::try_join(words).ok()?]
        .into_iter()
        .chain(skip)
        .chain(limit)
        .collect();
    let action = Action::new(ToolKind::Shell).with(Param::Command, pipeline.join(" | "));
    Some(action.with(Param::Description, format!("Search for {}", search.pattern)))
}

fn task_name(action: &Action) -> Text {
    action
        .text(Param::Prompt)
        .and_then(title::from_prompt)
        .as_deref()
        .unwrap_or("Subagent")
        .into()
}

fn todos(value: &ArgValue) -> Option<Json> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Item<'a> {
        content: &'a Text,
        status: TodoStatus,
        active_form: &'a Text,
    }
    let ArgValue::Todos(todos) = value else {
        return None;
    };
    let items = todos.iter().map(|todo| Item {
        content: &todo.content,
        status: todo.status,
        active_form: &todo.content,
    });
    Some(Json::of(&items.collect::<Vec<_>>()))
}

/// Whether a name is that of one of Claude Code's own tools, with or without a kind. Such a call has come home.
pub fn is_built_in(name: &str) -> bool {
    const WITHOUT_A_KIND: &str = "BashOutput CronCreate CronDelete CronList EnterPlanMode EnterWorktree ExitPlanMode \
        ExitWorktree KillShell ListMcpResourcesTool LS LSP Monitor MultiEdit NotebookEdit NotebookRead \
        ReadMcpResourceTool ScheduleWakeup SendMessage Skill SlashCommand TaskGet TaskList TaskOutput TaskStop \
        TeamCreate TeamDelete TodoRead ToolSearch";
    TOOLS.knows(name) || WITHOUT_A_KIND.split(' ').any(|known| known == name)
}
