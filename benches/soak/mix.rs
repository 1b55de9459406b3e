//! Sixteen chats that use every tool, beside a stream of short-lived chats, while the browser, the
//! tunnel and the link to another machine are killed.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::gauges;
use crate::rounds::{self, Fault, Worker};
use crate::side_rounds;
use crate::support::chatgpt::ChatGpt;
use crate::support::display::Display;
use crate::support::edge::Edge;
use crate::support::processes::Process;
use crate::support::site::Site;
use crate::support::*;

const CHATS: u64 = 16;
const SHORT_CHATS_A_MINUTE: u32 = 250;
/// Within the limit on turns an hour.
const SUBAGENT_TURNS: u32 = 40;
const POLICY: &str = "approval = 'never'\nsensitive_reads = 'allow'\nnetwork = false";

/// What every thread of the mix shares.
pub struct World {
    pub machine: Machine,
    /// A second Longarm, which the first knows as `box`.
    pub far: Machine,
    pub site: Site,
    pub chatgpt: ChatGpt,
    /// There is one screen and one clipboard.
    pub desktop: Mutex<()>,
    pub calls: AtomicUsize,
    pub tools_used: Mutex<BTreeSet<&'static str>>,
    tunnel: Outages,
    browser: Outages,
    link: Outages,
    is_over: AtomicBool,
}

/// A round may fail only if what it needed was being killed at the time.
#[derive(Default)]
struct Outages {
    last_end: Mutex<Option<Instant>>,
    count: AtomicUsize,
    excused: AtomicUsize,
}

pub fn mix() {
    let minutes: u32 = std::env::var("SOAK_MINUTES").map_or(20, |minutes| minutes.parse().unwrap());
    let edge = Edge::start();
    let chatgpt = ChatGpt::new("C");
    let mut machine = Machine::new()
        .with_chromium()
        .with("LONGARM_TUNNEL", "ngrok")
        .with("NGROK_AUTHTOKEN", "synthetic_token")
        .with("LONGARM_NGROK_SERVER", &edge.agent_url)
        .with("LONGARM_CHATGPT_URL", &chatgpt.site.url)
        .with("LONGARM_CHATGPT_PACE_MS", "200");
    // Wider than a window of Chrome's, which is one colour at first and would blank the screen.
    let mut display = Display::start(&mut machine, "1600x900");
    display.unlock_keyring(&machine);
    let urls = [machine.start(POLICY).url, machine.cli(&["url"])];
    let (far, _) = Machine::started(POLICY);
    side_rounds::prepare(&machine, &far);
    let world = &World {
        machine,
        far,
        site: rounds::site(),
        chatgpt,
        desktop: Mutex::default(),
        calls: AtomicUsize::default(),
        tools_used: Mutex::default(),
        tunnel: Outages::default(),
        browser: Outages::default(),
        link: Outages::default(),
        is_over: AtomicBool::default(),
    };
    let length = Duration::from_secs(60) * minutes;
    let began = Instant::now();
    let mut readings = Vec::new();
    // A wrong reply in any thread ends them all.
    let is_on = || !world.is_over.load(SeqCst);
    let at_intervals = |count: u32, act: &mut dyn FnMut(u32)| {
        let _ending = EndOnPanic(world);
        for number in 0..count {
            while is_on() && began.elapsed() < length * number / count {
                sleep(Duration::from_millis(10));
            }
            if is_on() {
                act(number);
            }
        }
    };
    std::thread::scope(|scope| {
        for number in 0..CHATS {
            let mut worker = Worker::new(
                world,
                Chat::new(&urls[number as usize % 2], &format!("chat-{number}")),
                number,
            );
            scope.spawn(move || {
                let _ending = EndOnPanic(world);
                while is_on() && began.elapsed() < length {
                    let started = Instant::now();
                    if let Err(fault) = worker.play() {
                        world.excuse(&fault, started);
                    }
                }
            });
        }
        let local = |name: String| Worker::new(world, Chat::new(&urls[0], &name), CHATS);
        scope.spawn(move || {
            at_intervals(SHORT_CHATS_A_MINUTE * minutes, &mut |number| {
                local(format!("short-{number}")).echo_once().unwrap()
            });
        });
        scope.spawn(move || {
            at_intervals(SUBAGENT_TURNS.min(2 * minutes), &mut |_| {
                local("boss".into()).delegate().unwrap()
            })
        });
        scope.spawn(|| {
            at_intervals(2 * minutes, &mut |_| {
                world.tunnel.during(|| cut_tunnel(&world.machine, &edge))
            })
        });
        scope.spawn(|| at_intervals(minutes + 1, &mut |_| kill_browser(world)));
        scope.spawn(|| at_intervals(6 * minutes, &mut |_| cut_link(world)));
        at_intervals(12 * minutes, &mut |_| {
            readings.push(gauges::read(&world.machine))
        });
    });

    assert_eq!(
        world.tools_used.lock().len(),
        world.machine.cli(&["tools"]).matches("\n## ").count()
    );
    println!(
        "{} calls in {:.0?}, with {} short-lived chats.",
        world.calls.load(SeqCst),
        began.elapsed(),
        SHORT_CHATS_A_MINUTE * minutes
    );
    for (what, outages) in [
        ("tunnel", &world.tunnel),
        ("browser", &world.browser),
        ("link", &world.link),
    ] {
        println!(
            "{} kills of the {what} cut {} rounds short.",
            outages.count.load(SeqCst),
            outages.excused.load(SeqCst)
        );
    }
    // Spare threads end after ten seconds.
    sleep(Duration::from_secs(12));
    gauges::judge(&readings, gauges::read(&world.machine));
    let started = Process(world.machine.pid()).descendants();
    world.machine.cli(&["stop"]);
    until("nothing that the server started is left", || {
        started
            .iter()
            .all(|process| process.command_line().is_empty())
    });
}

impl World {
    fn excuse(&self, fault: &Fault, round_began: Instant) {
        let outages = match fault {
            Fault::Dropped(_) => &self.tunnel,
            Fault::Refused(tool, _) if tool.starts_with("browser") => &self.browser,
            Fault::Refused(..) => panic!("{fault:?}"),
        };
        outages.excuse(fault, round_began);
    }

    /// Panics unless the link has been cut since the call began.
    pub fn excuse_link(&self, fault: &Fault, call_began: Instant) {
        self.link.excuse(fault, call_began);
    }
}

impl Outages {
    fn excuse(&self, fault: &Fault, began: Instant) {
        assert!(
            self.last_end.lock().is_some_and(|end| end > began),
            "{fault:?}"
        );
        self.excused.fetch_add(1, SeqCst);
    }

    /// `outage` returns once it is over.
    fn during(&self, outage: impl FnOnce()) {
        *self.last_end.lock() = Some(Instant::now() + Duration::from_secs(3600));
        outage();
        *self.last_end.lock() = Some(Instant::now());
        self.count.fetch_add(1, SeqCst);
    }
}

struct EndOnPanic<'a>(&'a World);

impl Drop for EndOnPanic<'_> {
    fn drop(&mut self) {
        self.0.is_over.fetch_or(std::thread::panicking(), SeqCst);
    }
}

fn cut_tunnel(machine: &Machine, edge: &Edge) {
    let binds = edge.shared.binds.lock().len();
    edge.shared.cut.notify_waiters();
    until("the tunnel is back", || {
        edge.shared.binds.lock().len() > binds && machine.cli(&["status"]).contains("connected at")
    });
}

fn cut_link(world: &World) {
    let mut started = Process(world.machine.pid()).descendants().into_iter();
    let is_bridge = |process: &Process| process.command_line().contains(" stdio --workspace ");
    // Its keeper comes first, and may have the same words.
    let Some(bridge) = started.rfind(is_bridge) else {
        return;
    };
    let probe = world.machine.chat("link-probe");
    world.link.during(|| {
        bridge.kill();
        until("the bridge ends", || bridge.command_line().is_empty());
        until("the link is back", || {
            let moved = probe.attempt("project_open", json!({ "machine": "box" }));
            moved.error.is_none()
        });
    });
}

fn kill_browser(world: &World) {
    let mut children = Process(world.machine.pid()).children().into_iter();
    if let Some(chrome) = children.find(|child| child.command_line().contains("chrome/browser")) {
        let helpers = chrome.descendants();
        world.browser.during(|| {
            chrome.kill();
            until("its helpers end", || {
                helpers
                    .iter()
                    .all(|helper| helper.command_line().is_empty())
            });
        });
    }
}
