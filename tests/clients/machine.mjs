// A new user's computer: an empty home, a project folder, and Longarm and the clients on PATH.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";

const TIME_LIMIT_MS = 90_000;

export class Machine {
  /** Every program that ran, with what it printed. */
  transcript = "";

  constructor() {
    const { LONGARM_BIN, CLIENTS_BIN } = process.env;
    assert(LONGARM_BIN && CLIENTS_BIN, "run this through scripts/clients");
    this.root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "longarm-clients-")));
    this.home = this.#folder("home");
    this.project = this.#folder("home/project");
    const bin = this.#folder("bin");
    fs.symlinkSync(LONGARM_BIN, path.join(bin, "longarm"));
    fs.symlinkSync(process.execPath, path.join(bin, "node"));
    this.environment = {
      HOME: this.home,
      LANG: "C.UTF-8",
      PATH: `${bin}:${CLIENTS_BIN}:/usr/bin:/bin`,
      TMPDIR: this.#folder("tmp"),
    };
  }

  /**
   * @param {string} name A path from the home folder.
   * @param {string} text
   */
  write(name, text) {
    const file = path.join(this.home, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, text);
  }

  /**
   * Runs a program in the project folder, and gives its standard output if it succeeds in time.
   * @param {string} program
   * @param {string[]} args
   * @param {Record<string, string>} [variables]
   */
  async run(program, args, variables = {}) {
    this.transcript += `\n$ ${program} ${args.join(" ")}\n`;
    const child = spawn(program, args, {
      cwd: this.project,
      env: { ...this.environment, ...variables },
      stdio: ["ignore", "pipe", "pipe"],
      // A group of its own, since `codex` only wraps the program that must end with it.
      detached: true,
    });
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => (this.transcript += text));
    }
    const deadline = AbortSignal.timeout(TIME_LIMIT_MS);
    try {
      const [status, signal] = await once(child, "close", { signal: deadline });
      assert(status === 0, `${program} ended with ${status ?? signal}`);
      return output;
    } catch (error) {
      if (!deadline.aborted) {
        throw error;
      }
      if (child.pid && child.exitCode === null) {
        process.kill(-child.pid, "SIGKILL");
      }
      throw new Error(`${program} did not end within ${TIME_LIMIT_MS} ms`);
    } finally {
      // A process that it left behind may hold the pipes, which would keep the tests from ending.
      child.stdout.destroy();
      child.stderr.destroy();
    }
  }

  async remove() {
    // After a failure there may be no server to stop.
    await this.run("longarm", ["stop"]).catch(() => {});
    fs.rmSync(this.root, { recursive: true, maxRetries: 5 });
  }

  /** @param {string} name */
  #folder(name) {
    const folder = path.join(this.root, name);
    fs.mkdirSync(folder);
    return folder;
  }
}
