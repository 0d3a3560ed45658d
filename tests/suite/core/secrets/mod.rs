//! Redaction. Tokens are built here at run time, so that no scanner trips on this file.

mod cases;
mod properties;
mod sessions;

use chatport::clients::CLIENTS;
use chatport::export::Format;
use chatport::passes::redact_text;
use chatport::port::{self, Options, Output, Target};
use chatport::ucf::{
    Action, Block, Call, Diff, File, Input, Message, Note, Param, Session, ToolKind, ToolResult,
};

use super::generate::call_of;
use super::{answer, compaction, prompt, session, step};
use crate::home::Home;

const MARKER: &str = "[secret removed by chatport: read the value again from its source]";

fn random(length: usize) -> String {
    "q7Zk3Vw9Bn5Rt1Ys8Dm2Hc6Jf4Lp0"
        .chars()
        .cycle()
        .take(length)
        .collect()
}

fn pem(label: &str, line_end: &str) -> String {
    [
        format!("-----BEGIN {label}-----"),
        random(64),
        random(64),
        "Qw==".into(),
        format!("-----END {label}-----"),
    ]
    .join(line_end)
}

#[test]
fn the_tokens_of_providers_and_hosts_are_replaced_wherever_they_stand() {
    let shapes = "sk-:48 sk-proj-:156 sk-ant-api03-:95 sk-or-v1-:64 xai-:80 gsk_:52 AIza:35 hf_:34 pplx-:48 nvapi-:64 \
        r8_:37 ghp_:36 gho_:36 ghu_:36 ghs_:36 ghr_:76 github_pat_:82 glpat-:20 ATATT3:186 npm_:36 pypi-AgE:150 \
        dckr_pat_:27 AKIA:16 ASIA:16 ya29.:160 GOCSPX-:28 dop_v1_:64 sb_secret_:31 xoxb-12-34-:24 sk_live_:24 \
        rk_live_:99 whsec_:32 SG.:66 eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.:43";
    let places = [
        "{}",
        "KEY={}\nNEXT=1",
        "a\n{}.",
        "\"{}\"",
        r#"{"a":"x\n{}"}"#,
        "?k%3D{}&b",
        "\u{1b}[1;31m{}",
        "\0{}é",
    ];
    for (opening, length) in shapes
        .split_whitespace()
        .map(|shape| shape.split_once(':').unwrap())
    {
        let token = opening.to_owned() + &random(length.parse().unwrap());
        for place in places {
            assert_eq!(
                redact_text(&place.replace("{}", &token)),
                place.replace("{}", MARKER)
            );
        }
    }
}

#[test]
fn passwords_in_urls_cloud_keys_and_private_keys_are_replaced() {
    let token = format!("ghp_{}", random(36));
    let cases = [
        ("postgres://app:{}@db.internal:5432/shop", random(9)),
        ("redis://:{}@cache", "%40p@ss".into()),
        (
            "https://{}@github.com/a/b",
            format!("{token}:x-oauth-basic"),
        ),
        ("http://me:{}@localhost/a", token),
        ("aws_secret_access_key = {}\n", random(38) + "/+"),
        ("{\"SecretAccessKey\": \"{}\"}", random(40)),
        ("AccountName=a;AccountKey={};Suffix=b", random(86) + "=="),
        ("before\n{}\nafter", pem("OPENSSH PRIVATE KEY", "\n")),
        ("{\"private_key\": \"{}\\n\"}", pem("PRIVATE KEY", "\\n")),
        ("     1\t{}", pem("RSA PRIVATE KEY", "\r\n     2\t")),
        (
            &format!("{{}}\n{}", pem("CERTIFICATE", "\n")),
            pem("EC PRIVATE KEY", "\n"),
        ),
    ];
    for (place, secret) in cases {
        assert_eq!(
            redact_text(&place.replace("{}", &secret)),
            place.replace("{}", MARKER)
        );
    }
}

#[test]
fn code_hashes_placeholders_and_loopback_urls_pass() {
    let hash = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b";
    let blob = random(40);
    let public = pem("PUBLIC KEY", "\n");
    let harmless = format!(
        "sk-learn-compatible-estimator task-{hash} {hash} sk-{x} ghp_{zeros} sk-ant-YOUR_API_KEY_GOES_HERE1 \
         {blob}AKIA{blob} npm_config_registry ASIAPACIFICREGIONNAMES2026  \
         secret_access_key=os.environ[KEY] postgres://app:hunter22@localhost/db amqp://a:b1@127.0.0.1:5672 \
         mysql://user:password@db https://u:${{TOKEN}}@host https://u:%s@host https://u:DB_PASSWORD@host \
         http://host:8080?to=ann@shop.dev ssh://git@host:22/a https://registry.dev/@scope/pkg {public} \
         key.starts_with(\"-----BEGIN PRIVATE KEY-----\")",
        x = "x".repeat(40),
        zeros = "0".repeat(36),
    );
    assert_eq!(redact_text(&harmless), harmless);
}

/// A session with a token in every place that holds text.
fn leaky(token: &str) -> Session {
    let said = format!("use {token} here");
    let edit = Action::new(ToolKind::Edit)
        .with(Param::Path, "/a")
        .with(Param::Old, "x")
        .with(Param::New, &*said);
    let diffs = vec![Diff {
        path: "/a".into(),
        unified: format!("@@ -1 +1 @@\n-x\n+{said}\n").into(),
    }];
    let call = Call {
        result: Some(ToolResult {
            diffs,
            ..ToolResult::new(None, &*said, false)
        }),
        ..call_of(edit)
    };
    let attachment = Input {
        parts: vec![File::from_bytes("text/plain", said.as_bytes()).into()],
        ..Input::default()
    };
    let work = step([Block::Reasoning(said.as_str().into()), call.into()]);
    let messages = [
        prompt(&said),
        Message::Input(attachment),
        work,
        compaction(Some(&said), &[0], &[]),
        answer(&said),
    ];
    let child = Session {
        title: Some(said.clone()),
        ..session(messages)
    };
    Session {
        children: vec![child.clone()],
        ..child
    }
}

#[test]
fn no_client_is_given_a_secret() {
    let home = Home::new();
    let secret = random(36);
    for client in CLIENTS {
        let report = home.port(
            home.original(&leaky(&format!("ghp_{secret}"))),
            client,
            Options::default(),
        );
        assert_eq!(
            report.notes.count(Note::SecretRedacted),
            16,
            "{}",
            client.name
        );
        assert!(format!("{:?}", home.read(&report).0).contains(MARKER));
    }
    assert_eq!(home.file_holding(&secret[..12]), None);
}

#[test]
fn only_the_same_client_keeps_secrets_unless_a_flag_says_otherwise() {
    let home = Home::new();
    let token = format!("ghp_{}", random(36));
    let export_has = |format, redact| {
        let target = Target::Export {
            format,
            output: Output::Stream,
        };
        let mut out = Vec::new();
        let options = Options {
            redact,
            reasoning: format != Format::Json,
            ..Options::default()
        };
        port::port(
            &home.0.environment(),
            home.original(&leaky(&token)),
            &target,
            &options,
            &mut out,
        )
        .unwrap();
        String::from_utf8(out).unwrap().contains(&token[4..16])
    };
    for format in Format::ALL {
        let kept = [None, Some(false), Some(true)].map(|redact| export_has(*format, redact));
        assert_eq!(kept, [false, true, false], "{}", format.name());
    }
    let own = Session {
        source: Some(CLIENTS[0].name.into()),
        ..leaky(&token)
    };
    let copy_has = |redact| {
        let report = home.port(
            home.original(&own),
            CLIENTS[0],
            Options {
                redact,
                ..Options::default()
            },
        );
        format!("{:?}", home.read(&report).0).contains(&token)
    };
    assert_eq!((copy_has(None), copy_has(Some(true))), (true, false));
}
