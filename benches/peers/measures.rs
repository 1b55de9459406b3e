//! The same work for each server, and the table that compares them.

use std::path::Path;
use std::time::Instant;

use crate::client::{Client, Reply};
use crate::servers::Server;
use crate::support::{Machine, json};
use crate::timing::median;

/// The servers take turns, so that a busy moment of the computer falls on none alone.
const ROUNDS: usize = 5;
/// One row of the table.
struct Measure {
    name: &'static str,
    decimals: usize,
    /// The most that Longarm may take, as a share of what the best peer does unless it has a unit.
    target: &'static str,
}

const MEASURES: [Measure; 9] = [
    Measure::new("Launch to `tools/list`, ms", 1, "0.5"),
    Measure::new("A `ping`, which does no work, ms", 2, ""),
    Measure::new("A trivial command, ms", 2, "0.25"),
    Measure::new("Its reply, bytes", 0, "1"),
    Measure::new("Reading 10 KB, ms", 2, "0.5"),
    Measure::new("Memory of the process tree (PSS), MiB", 1, "1"),
    Measure::new("The tool catalogue, bytes", 0, "22,000 bytes"),
    Measure::new("A whole task, calls", 0, ""),
    Measure::new("A whole task, bytes both ways", 0, ""),
];

impl Measure {
    const fn new(name: &'static str, decimals: usize, target: &'static str) -> Self {
        Self {
            name,
            decimals,
            target,
        }
    }
}

/// One server, on a machine of its own, for one round.
struct Trial<'a> {
    server: Server,
    peers: &'a Path,
    machine: Machine,
}

pub fn compare(peers: &Path) {
    let round = |_| {
        Server::ALL.map(|server| {
            Trial {
                server,
                peers,
                machine: Machine::new(),
            }
            .figures()
        })
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    println!(
        "| Measure | {} | Ratio to the best peer | Target |",
        Server::ALL.map(Server::name).join(" | ")
    );
    println!("{}|", "|---".repeat(Server::ALL.len() + 3));
    for (row, measure) in MEASURES.into_iter().enumerate() {
        let Measure {
            name,
            decimals,
            target,
        } = measure;
        let figures: Vec<f64> = (0..Server::ALL.len())
            .map(|column| median(rounds.iter().map(|round| round[column][row])))
            .collect();
        let ratio = figures[0] / figures[1..].iter().copied().fold(f64::INFINITY, f64::min);
        let cells: Vec<String> = figures
            .iter()
            .map(|figure| format!("{figure:.decimals$}"))
            .collect();
        println!("| {name} | {} | {ratio:.2} | {target} |", cells.join(" | "));
    }
}

impl Trial<'_> {
    /// In the order of [`MEASURES`].
    fn figures(&self) -> [f64; MEASURES.len()] {
        let (calls, bytes) = self.task();
        let (launch, catalogue) = self.launch();
        let server = self.server;
        let mut client = self.start();
        let lines: String = (0..250)
            .map(|number| format!("{:.<39}\n", format!("line {number} ")))
            .collect();
        let file = self.machine.write("lines.txt", lines);
        server.open(&mut client, &self.machine.work);
        let ping = typical(|_| client.request("ping", json!({})));
        let first = server.run(&mut client, "echo hello").expect("hello");
        // Each answer is new, and is not in the command's own text.
        let command = typical(|turn| {
            server
                .run(&mut client, &format!("echo 'a'{turn}"))
                .expect(&format!("a{turn}"))
        });
        let read = typical(|_| {
            server
                .read(&mut client, &file)
                .expect("line 0 ")
                .expect("line 249 ")
        });
        let memory = client.memory_mib();
        [
            launch,
            ping,
            command,
            first.bytes as f64,
            read,
            memory,
            catalogue as f64,
            calls as f64,
            bytes as f64,
        ]
    }

    fn start(&self) -> Client {
        self.server.start(self.peers, &self.machine)
    }

    /// With no daemon running: the time, and the catalogue's size.
    fn launch(&self) -> (f64, usize) {
        let launches = [(); 5].map(|()| {
            let began = Instant::now();
            let mut client = self.start();
            let catalogue = client.request("tools/list", json!({}));
            (
                began.elapsed().as_secs_f64() * 1000.0,
                catalogue.expect("inputSchema").bytes,
            )
        });
        (
            median(launches.iter().map(|launch| launch.0)),
            launches[0].1,
        )
    }

    /// Opens a project, finds a bug, tests, patches, tests and commits. Gives the calls and their
    /// bytes.
    fn task(&self) -> (u64, usize) {
        const BUG: &str = "    return price - price * rate";
        const TEST: &str = "python3 -B -m unittest";
        let server = self.server;
        let machine = &self.machine;
        let source = machine.write("prices.py", format!("def with_tax(price, rate):\n{BUG}\n"));
        machine.write(
            "test_prices.py",
            "import unittest\n\nfrom prices import with_tax\n\n\n\
             class Prices(unittest.TestCase):\n    def test_tax(self):\n        \
             self.assertEqual(with_tax(100, 0.25), 125)\n",
        );
        // One server keeps the user's own git settings from its commands.
        machine
            .sh("git init -q; git config user.name Test; git config user.email test@example.com");
        machine.sh("git add .; git commit -qm Start");

        let mut client = self.start();
        let requests_before = client.requests;
        let bytes_before = client.bytes;
        server
            .open(&mut client, &machine.work)
            .expect("test_prices.py");
        server
            .search(&mut client, "def with_tax")
            .expect("prices.py");
        server.read(&mut client, &source).expect(BUG);
        server.run(&mut client, TEST).expect("75.0 != 125");
        server.replace_line(&mut client, &source, BUG, &BUG.replace('-', "+"));
        server
            .run(&mut client, TEST)
            .expect("Ran 1 test")
            .expect("OK");
        server
            .run(&mut client, "git commit -am 'Add the tax'")
            .expect("1 file changed");
        machine.sh("git show HEAD:prices.py | grep -F 'price + price * rate'");
        (
            client.requests - requests_before,
            client.bytes - bytes_before,
        )
    }
}

/// The median time of as many calls as a second holds, and of nine at least.
fn typical(mut call: impl FnMut(usize) -> Reply) -> f64 {
    let began = Instant::now();
    median(
        (0..)
            .take_while(|turn| *turn < 9 || began.elapsed().as_secs() < 1)
            .map(|turn| call(turn).milliseconds),
    )
}
