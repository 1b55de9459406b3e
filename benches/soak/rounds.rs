//! Short jobs, each of which checks what it is told. A wrong reply panics; one that never came is a
//! [`Fault`].

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::extract::Path;
use axum::response::Html;
use axum::routing::get;

use crate::mix::World;
use crate::support::chat::Answer;
use crate::support::processes::Process;
use crate::support::site::Site;
use crate::support::*;

/// Why a round was cut short.
#[derive(Debug)]
#[expect(dead_code, reason = "the causes are for the failure's message")]
pub enum Fault {
    Dropped(std::io::Error),
    /// With the tool, and its error.
    Refused(&'static str, String),
}

pub type Round = Result<(), Fault>;

/// One chat, which plays rounds.
pub struct Worker<'a> {
    pub world: &'a World,
    pub chat: Chat,
    random: fastrand::Rng,
    /// Differs for each round, so that no reply can pass for another's.
    pub word: String,
    /// A round that was cut off may have left a command running.
    is_untidy: bool,
}

pub fn site() -> Site {
    let page = async |Path(word): Path<String>| {
        Html(format!(
            "<h1>Page {word}</h1>\
             <input aria-label=Name oninput='said.textContent = `Hello ${{value}}`'><p id=said>"
        ))
    };
    Site::serve(axum::Router::new().route("/{word}", get(page).post(async |body: String| body)))
}

impl<'a> Worker<'a> {
    pub fn new(world: &'a World, chat: Chat, seed: u64) -> Self {
        Self {
            world,
            word: chat.name.clone(),
            chat,
            random: fastrand::Rng::with_seed(seed),
            is_untidy: false,
        }
    }

    pub fn play(&mut self) -> Round {
        self.word = format!("w{:012x}", self.random.u64(..1 << 48));
        std::thread::sleep(Duration::from_millis(self.random.u64(100..1500)));
        if std::mem::replace(&mut self.is_untidy, true) {
            self.tidy()?;
        }
        match self.random.u8(..100) {
            0..20 => self.files(),
            20..32 => self.commands(),
            32..40 => self.checkpoint(),
            40..44 => self.other_server(),
            44..50 => self.other_machine(),
            50..60 => self.prompt_and_server(),
            60..65 => self.flood(),
            65..72 => self.hang_up(),
            72..78 => self.killed_shell(),
            78..86 => self.project(),
            86..95 => self.web(),
            95..99 => self.browser(),
            _ => self.desktop(),
        }?;
        self.is_untidy = false;
        Ok(())
    }

    /// All that a short-lived chat does.
    pub fn echo_once(&self) -> Round {
        self.expect_output(&format!("echo {}", self.word), &self.word)
    }

    pub fn delegate(&self) -> Round {
        let agent = format!("a{}", self.world.chatgpt.submissions().len() / 2);
        let agents = json!({ "agents": [{ "agent_id": agent, "prompt": "inline" }] });
        let turn = self.call("subagent_run", agents)?.number("turn_ids");
        let result = self.call("subagent_result", json!({ "turn_ids": [turn] }))?;
        assert_has(&result.body, &chatgpt::answer(turn as usize));
        assert_eq!(self.world.chatgpt.submissions().len() as u64, turn);
        Ok(())
    }

    pub fn call(&self, tool: &'static str, arguments: Value) -> Result<Answer, Fault> {
        let answer = Answer::of(
            self.chat
                .begin(tool, arguments)
                .try_receive()
                .map_err(Fault::Dropped)?
                .json(),
        );
        self.world.calls.fetch_add(1, SeqCst);
        self.world.tools_used.lock().insert(tool);
        if answer.error.is_some() {
            Err(Fault::Refused(tool, answer.text))
        } else {
            Ok(answer)
        }
    }

    pub fn run(&self, command: &str) -> Result<Answer, Fault> {
        self.call("shell_run", json!({ "command": command }))
    }

    fn expect_output(&self, command: &str, output: &str) -> Round {
        assert_eq!(self.run(command)?.done(0), output);
        Ok(())
    }

    fn tidy(&self) -> Round {
        let listed = self.call("shell_list", json!({}))?.body;
        for id in listed.lines().filter_map(leading_id) {
            self.call("shell_stop", json!({ "id": id }))?;
        }
        for _ in 0..self
            .call("browser_read", json!({ "view": "tabs" }))?
            .number("tabs")
        {
            self.call(
                "browser_act",
                json!({ "steps": [{ "action": "close_tab" }] }),
            )?;
        }
        Ok(())
    }

    fn files(&self) -> Round {
        let word = &self.word;
        let folder = format!("{}/{}", self.chat.name, self.word);
        let [first, second] = ["first", "second"].map(|name| format!("{folder}/{name}"));
        self.call(
            "file_write",
            json!({ "path": first, "content": format!("one\r\n{word}\r\n") }),
        )?;
        self.call(
            "file_edit",
            json!({ "path": first, "old_text": "one", "new_text": "two" }),
        )?;
        self.call(
            "file_manage",
            json!({ "action": "copy", "path": first, "to": second }),
        )?;
        let sections =
            [&first, &second].map(|path| format!("*** Update File: {path}\n@@\n-two\n+three"));
        let change = self
            .call("apply_patch", patch(&[&sections.join("\n")]))?
            .number("change");
        assert_eq!(
            self.call("file_search", json!({ "query": "three", "path": folder }))?
                .number("matches"),
            2
        );
        self.call("file_undo", json!({ "change": change }))?;
        assert_eq!(
            self.call("file_read", json!({ "path": second }))?.body,
            format!("two\n{word}\n")
        );
        assert_eq!(
            self.world.machine.read(&first),
            format!("two\r\n{word}\r\n")
        );
        assert_eq!(
            self.call("file_list", json!({ "path": folder }))?
                .number("entries"),
            2
        );
        self.call(
            "file_manage",
            json!({ "action": "delete", "path": folder, "recursive": true }),
        )
        .map(drop)
    }

    fn commands(&self) -> Round {
        self.expect_output(
            &format!("word={}; say() {{ echo \"$word\"; }}", self.word),
            "",
        )?;
        assert_eq!(self.run("say; (exit 3)")?.done(3), self.word);
        assert_has(&self.call("shell_list", json!({}))?.body, "shell=main idle");
        Ok(())
    }

    fn prompt_and_server(&self) -> Round {
        let asking = self.run("read -p 'Name? ' name; echo \"got $name\"")?;
        assert_eq!(asking.field("status"), "waiting", "{}", asking.text);
        let typed = self.call(
            "shell_input",
            json!({ "id": asking.number("id"), "text": format!("{}\n", self.word) }),
        )?;
        assert_has(&typed.done(0), &format!("got {}", self.word));
        let id = self.serve()?;
        assert_eq!(
            self.call("shell_poll", json!({ "id": id, "offset": 0 }))?
                .body
                .trim(),
            self.word
        );
        let stopped = self.call("shell_stop", json!({ "id": id }))?;
        assert_eq!(stopped.field("status"), "done");
        Ok(())
    }

    fn serve(&self) -> Result<u64, Fault> {
        let command = format!("sh -c 'echo $0; sleep 600; :' {}", self.word);
        Ok(self
            .call(
                "shell_run",
                json!({ "command": command, "background": true, "until": self.word }),
            )?
            .number("id"))
    }

    fn flood(&self) -> Round {
        let output = self.run(&format!("seq 30000; echo {}", self.word))?.done(0);
        assert!(
            output.starts_with("1\n2\n")
                && output.ends_with(&format!("\n30000\n{}", self.word))
                && output.len() <= 16_000
        );
        Ok(())
    }

    fn hang_up(&self) -> Round {
        let command = format!("sleep 0.3; echo $(( ++{} ))", self.word);
        let call = json!({ "command": command, "request_id": self.word });
        let abandoned = self.chat.begin("shell_run", call.clone());
        std::thread::sleep(Duration::from_millis(100));
        drop(abandoned);
        assert_eq!(self.call("shell_run", call)?.done(0), "1");
        self.expect_output(&format!("echo ${0}; unset {0}", self.word), "1")
    }

    fn killed_shell(&self) -> Round {
        assert_eq!(self.run("kill -9 $$")?.field("status"), "done");
        let id = self.serve()?;
        let runs_it = |process: &Process| process.command_line().contains(&self.word);
        let keeper = Process(self.world.machine.pid())
            .descendants()
            .into_iter()
            .filter(|process| process.command_line().contains(" keep -- "))
            .find(|keeper| keeper.descendants().iter().any(runs_it))
            .unwrap();
        let tree = keeper.descendants();
        keeper.kill();
        assert_eq!(
            self.call("shell_poll", json!({ "id": id }))?
                .field("status"),
            "done"
        );
        until("its processes end", || {
            tree.iter().all(|process| process.command_line().is_empty())
        });
        self.echo_once()
    }

    fn project(&self) -> Round {
        let machine = &self.world.machine;
        let own = &self.chat.name;
        machine.write(
            &format!("skills/{own}/SKILL.md"),
            format!("---\ndescription: Of a chat\n---\n{}", self.word),
        );
        assert_has(
            &self.call("skill_load", json!({ "name": own }))?.body,
            &self.word,
        );
        assert_eq!(
            self.call("project_open", json!({}))?.field("cwd"),
            machine.work.to_str().unwrap()
        );
        assert_eq!(self.call("system_info", json!({}))?.field("os"), "linux");
        Ok(())
    }

    fn web(&self) -> Round {
        let url = self.world.site.at(&format!("/{}", self.word));
        assert_has(
            &self.call("web_fetch", json!({ "url": url }))?.body,
            &format!("# Page {}", self.word),
        );
        let echoed = self.call(
            "http_request",
            json!({ "url": url, "method": "POST", "body": self.word }),
        )?;
        assert_eq!(echoed.body, self.word);
        Ok(())
    }

    fn browser(&self) -> Round {
        let act = |step: Value| match self.call("browser_act", json!({ "steps": [step] }))? {
            // Chrome went between the step and the look at its page.
            page if page.field("tab").is_empty() && step["action"] != "close_tab" => {
                Err(Fault::Refused("browser_act", page.text))
            }
            page => Ok(page),
        };
        let page = act(
            json!({ "action": "open", "url": self.world.site.at(&format!("/{}", self.word)) }),
        )?;
        assert_has(&page.body, &format!("heading \"Page {}\"", self.word));
        let (_, after_label) = page.body.split_once("\"Name\" [").unwrap();
        let (field, _) = after_label.split_once(']').unwrap();
        act(json!({ "action": "type", "ref": field, "text": self.word }))?;
        assert_has(
            &self.call("browser_read", json!({ "view": "text" }))?.body,
            &format!("Hello {}", self.word),
        );
        act(json!({ "action": "close_tab" })).map(drop)
    }

    /// Chrome's windows take the focus at any moment, so this moves the pointer and types nothing.
    fn desktop(&self) -> Round {
        let Some(_desktop) = self.world.desktop.try_lock() else {
            return Ok(());
        };
        self.call("clipboard", json!({ "text": self.word }))?;
        assert_eq!(self.call("clipboard", json!({}))?.body, self.word);
        let arguments = [
            "--info",
            "--timeout=60",
            "--title",
            &self.word,
            "--text",
            &self.word,
        ];
        self.call(
            "app_launch",
            json!({ "program": "zenity", "args": arguments }),
        )?;
        let mut window = None;
        while window.is_none() {
            let listed = self.call("window_list", json!({}))?.body;
            let line = listed.lines().find(|line| line.contains(&self.word));
            window = line.and_then(leading_id);
        }
        assert_has(
            &self
                .call("screen_inspect", json!({ "window": window }))?
                .body,
            &self.word,
        );
        assert_eq!(
            self.call("screen_capture", json!({}))?
                .picture()
                .dimensions(),
            (1600, 900)
        );
        let mut attempts = 0;
        let moved = loop {
            attempts += 1;
            let actions = json!({ "actions": [{ "type": "move", "x": 5, "y": 5 }] });
            match self.call("computer_input", actions) {
                // Input is meant for the window with the focus, and one of Chrome's may just close.
                Err(Fault::Refused(_, error))
                    if error.contains("it may have closed") && attempts < 3 => {}
                answer => break answer?,
            }
        };
        assert_eq!(moved.number("actions"), 1);
        let closed = self.call(
            "window_control",
            json!({ "window": window, "action": "close" }),
        )?;
        assert_eq!(closed.field("state"), "closed");
        Ok(())
    }
}

/// The number of a line that starts with `id=`.
fn leading_id(line: &str) -> Option<u64> {
    line.strip_prefix("id=")?.split(' ').next()?.parse().ok()
}
