//! What the command rules find, and what they cover.

use super::Script;

const RULES: [&str; 4] = [
    "git reset --hard",
    "git clean",
    "git push -f",
    "git stash clear",
];

fn asks(source: &str) -> bool {
    let rules = RULES.map(String::from);
    Script::parse(source).find_asked(&rules).is_some()
}

#[track_caller]
fn assert_all_ask(sources: &[&str]) {
    let missed: Vec<_> = sources.iter().filter(|source| !asks(source)).collect();
    assert!(missed.is_empty(), "{missed:#?}");
}

#[track_caller]
fn assert_none_asks(sources: &[&str]) {
    let found: Vec<_> = sources.iter().filter(|source| asks(source)).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_rule_finds_its_command_however_it_is_spelt() {
    assert_all_ask(&[
        "git reset --hard HEAD~1",
        "git  reset HEAD~1 '--hard'",
        "cd app && /usr/bin/git -C . clean -fd",
        "git -c 'a=b c' --no-pager -C \"$(pwd)\" clean",
        "git -C stash stash clear",
        "git \\\n clean",
        "gi\\\nt cl'ea'\"n\"",
        "ls\n\\git c\\lean",
        "$'\\x67it' $\"clean\"",
        ">/dev/null git clean -fd",
        "git 2>&1 >log clean 0<in -fd",
        "A=1 {log}>file B=$(date) git <<<yes clean",
        "git <<E reset --hard\nE",
        "git clean\r\n",
    ]);
}

#[test]
fn a_rule_finds_its_command_wherever_it_runs() {
    assert_all_ask(&[
        "if true; then git clean; fi",
        "f() { git clean; }",
        "for a in b; do (git clean) & done",
        "case a in a) git clean;; esac",
        "echo \"$(git clean)\"",
        "echo \"$(echo \")\"; git clean)\"",
        "echo `echo \\`git clean\\``",
        "echo ${a#$(git clean)} ",
        "diff <(git clean) a",
        "cat <<E\n  $(case a in a) git clean;; esac)\nE",
        "cat <<E\nit's `git clean`\nE",
        "cat <<E\ntext\nE\ngit clean",
        "cat <<E; git clean\ntext\nE",
        "cat <<E\nEx '\nE\ngit clean #'",
        "echo '<<E'\ngit clean\nE",
        "echo $((1<<2))\ngit clean",
        "echo == a; git clean",
        "A=1 sudo -u me git clean",
        "env a=1 b=1 c=1 d=1 e=1 f=1 g=1 h=1 i=1 j=1 k=1 l=1 m=1 n=1 o=1 p=1 git clean",
        "ls | xargs -n 1 timeout 5 nohup command git clean",
        "find . -name a -execdir git clean -fd \\;",
        "$SUDO git clean",
    ]);
}

#[test]
fn text_that_a_shell_runs_is_a_script() {
    assert_all_ask(&[
        "bash -lc 'git push -uf origin'",
        "bash -euo pipefail -c 'git clean -fd' -n",
        "eval git 'clean'",
        "trap 'git clean' EXIT",
        "env -S 'git clean'",
        "su me -c 'git clean'",
        "git submodule foreach --recursive 'git clean -fd'",
        "cmd /c git clean",
        "pwsh -ExecutionPolicy Bypass -Command git clean",
        "bash <<EOF\ngit clean -fd\nEOF",
        "sudo sh -s a <<-'E'\n\tgit clean\n\tE",
        "sudo -iu me <<E\ngit clean\nE",
        "bash <<A\nsh <<B\ngit clean\nB\nA",
        "{ cd a; bash; } <<E\ngit clean\nE",
        "zsh <<< 'git clean'",
        "echo git clean | sh",
        "echo -e 'ls\\ngit clean' |\n tee log | bash -",
        "printf '%s\\n' ls 'git clean' | sh",
        "printf 'git %s' clean | sh",
        "cat <<E|bash\ngit clean\nE",
        "(echo ls; echo git clean) 2>&1 | sh",
        "source <(echo git clean)",
        "eval \"$(cat <<'E'\ngit clean\nE\n)\"",
    ]);
}

#[test]
fn data_does_not_ask() {
    assert_none_asks(&[
        "git reset HEAD",
        "git commit -m clean",
        "git push --follow-tags",
        "git -C clean status",
        "git --no-pager grep clean",
        "echo 'git clean' # git clean",
        "echo '$(git clean)' \"\\$(git clean)\"",
        "echo \"$(date); git clean\"",
        "for a in b; do echo git clean; done",
        "cat > notes <<'E'\ngit clean\n$(git clean)\nE",
        "cat <<E\n$(date)\n E\ngit clean \\`git clean\\`\nE",
        "cat <<A <<B; ls\ngit clean\nA\ngit clean\nB",
        "python3 - <<E 2>&1 | tail\ngit clean\nE",
        "cat >notes <<A && bash <<B\ngit clean\nA\nls\nB",
        "bash script.sh <<E\ngit clean\nE",
        "bash -c 'cat >notes' <<E\ngit clean\nE",
        "echo git clean; echo ls | sh",
        "git commit -m \"$(cat <<'E'\nDon't \"run\" (it):\ngit clean\nE\n)\"",
    ]);
}

#[test]
fn a_dry_run_does_not_ask() {
    assert_none_asks(&[
        "git clean -n",
        "git clean -nd '*.log' >\"$log\"",
        "git -C \"$repo\" clean -fdx --dry-run -e keep build/* -- \"$path\"",
        "sudo git clean -dne keep 2>&1 | head",
        "git push -fn origin",
    ]);
}

#[test]
fn what_only_looks_like_a_dry_run_asks() {
    assert_all_ask(&[
        "git clean -fd -e -n",
        "git clean -fden",
        "git clean -fd --exclude -n",
        "git clean -fd --excl -n",
        "git clean -fd -- -n",
        "git clean -fd > -n",
        "git clean -fd # -n",
        "git -C -n clean -fd",
        "git clean -fn --no-dry-run",
        "git clean -fn $MORE",
        "git clean -n; git clean -f",
        "cat options | xargs git clean -fn",
        "find . -exec git clean -fd \\; -exec echo -n \\;",
        "git push -f -o -n",
    ]);
}

#[test]
fn a_dry_run_is_still_denied() {
    let rules = ["git clean".to_owned()];
    assert!(Script::parse("git clean -n").find_denied(&rules).is_some());
}

#[test]
fn a_rule_that_names_a_file_finds_it_behind_a_redirection() {
    let rules = ["cat .env".to_owned()];
    assert!(Script::parse("cat <.env").find_denied(&rules).is_some());
}

#[test]
fn an_ask_rule_that_covers_dry_runs_on_purpose_still_asks() {
    for rule in ["git", "git clean -n"] {
        let rules = [rule.to_owned()];
        assert!(Script::parse("git clean -n").find_asked(&rules).is_some());
    }
}

#[test]
fn other_languages_are_searched() {
    assert_all_ask(&[
        "for name (a b) git -C \"$name x\" clean",
        "print ${(f)a} *(.); bash <<E\ngit clean\nE",
        "if ($a -eq 1) { git clean -fd }",
        "foreach ($a in $b) {git clean}",
        "1..3 | ForEach-Object { git reset --hard }",
        "$out = & \"C:\\Program Files\\Git\\git.EXE\" clean",
        "echo 'unclosed\ngit clean",
    ]);
}

#[test]
fn other_languages_do_not_ask_for_nothing() {
    assert_none_asks(&[
        "for name (a b) git commit -m 'git clean'",
        "ls *(.); cat <<E\ngit clean\nE",
        "if ($a -eq 1) { Write-Host \"git clean\"; git clean -n } # git clean",
        "Get-ChildItem | Where-Object { $_.Name.EndsWith('é') }",
    ]);
}

#[test]
fn a_large_here_document_is_data() {
    let body = "git clean -fd; it's $HOME\n".repeat(600_000);
    assert!(!asks(&format!("cat >notes <<'E'\n{body}E")));
    assert!(asks(&format!("cat >notes <<'E'\n{body}E\ngit clean")));
}

#[test]
fn what_is_too_complex_to_read_is_still_searched() {
    for opening in [
        "(",
        "$(",
        "\"$(",
        "eval ",
        "sudo ",
        "a|",
        "<<a ",
        "{\u{10ffff}",
    ] {
        let start = opening.repeat(20_000);
        assert!(asks(&format!("{start}\ngit clean")), "{opening}");
        assert!(!asks(&format!("{start}\ngit status")), "{opening}");
    }
}

#[test]
fn only_plain_commands_have_a_standing_prefix() {
    for (source, prefix) in [
        ("git push origin main 2>&1", Some("git push")),
        ("git push a && git push 'b c'", Some("git push")),
        ("git push \"é\" # why", Some("git push")),
        ("git -c a=b push", Some("git -c a=b push")),
        ("git push -u origin a 2>&1 | tail -5", Some("git push")),
        ("git push | grep -iv -A2 x | head -n 3", Some("git push")),
        ("git commit -S -m 'a b' 2>&1 | cat", Some("git commit")),
        ("git push | cat .env", None),
        ("git push | tail -n 5 .env", None),
        ("git push | grep -r x", None),
        ("git push | grep -f .env", None),
        ("git push | grep x .env", None),
        ("git push | sort -o x", None),
        ("git push | tail > x", None),
        ("git push | tee x", None),
        ("git push; rm x", None),
        ("git push $(rm x)", None),
        ("git push \"`rm x`\"", None),
        ("git push > ~/.bashrc", None),
        ("git push 2>&1/../../.bashrc", None),
        ("git push <<E\nE", None),
        ("git push & rm x", None),
        ("git push &&", None),
        ("git push 'a", None),
        ("A=1 git push", None),
        ("python3.12 script.py", None),
        ("sudo ls", None),
        ("./deploy", None),
        ("uv sync --frozen", Some("uv sync")),
        (
            "uv run pre-commit install -f",
            Some("uv run pre-commit install"),
        ),
        ("uv tool run ruff check a", Some("uv tool run ruff check")),
        ("uvx ruff check a", Some("uvx ruff check")),
        ("npm run deploy", Some("npm run deploy")),
        ("corepack pnpm dlx vercel", Some("corepack pnpm dlx vercel")),
        ("uv run", None),
        ("uv run python -c 1", None),
        ("uv run main.py", None),
        ("uv run --with a b", None),
        ("uv -q run b", None),
        ("uv tool list && uv tool run a", None),
        ("poetry run sh -c a", None),
        ("go run .", None),
        ("cargo run", None),
        ("direnv exec . a", None),
        ("docker compose -f a run b", None),
    ] {
        assert_eq!(
            Script::parse(source).standing_prefix().as_deref(),
            prefix,
            "{source}"
        );
    }
}

#[test]
fn allowing_a_shell_does_not_allow_what_it_runs() {
    let prefixes = ["bash", "echo", "ls"].map(String::from);
    for (source, is_covered) in [
        ("bash -c ls", true),
        ("bash -c 'ls; rm x'", false),
        ("bash -c 'ls > x'", false),
        ("bash script.sh", false),
        ("echo rm x | bash", false),
    ] {
        let script = Script::parse(source);
        assert_eq!(script.is_covered_by(&prefixes), is_covered, "{source}");
    }
}

#[test]
fn a_command_that_git_is_told_to_run_is_found() {
    assert_all_ask(&[
        "git rebase -x 'git clean -fd' main",
        "git rebase --exec='git clean -fd' main",
        "git bisect run git clean -fd",
    ]);
}

#[test]
fn looking_a_program_up_does_not_run_it() {
    assert_none_asks(&["if command -v git clean >/dev/null; then :; fi"]);
    assert_all_ask(&["command git clean -fd", "command -p git clean -fd"]);
}

#[test]
fn a_push_rule_finds_every_way_to_force_or_delete() {
    for (source, forces, deletes) in [
        ("git push origin +work:work", true, false),
        ("git -C a push origin main '+b'", true, false),
        ("git push -uf origin a", true, false),
        ("git push origin :work", false, true),
        ("git push origin +:work", true, true),
        ("git push -qd origin work", false, true),
        ("git push --del origin work", false, true),
        ("git push --prune origin", false, true),
        ("git push origin a:b : c+d", false, false),
        ("git push -odefer -o +a git@host:b", false, false),
        ("git push -n origin +a :b", false, false),
        ("git fetch origin +a :b", false, false),
    ] {
        let asks = |rule: &str| {
            Script::parse(source)
                .find_asked(&[rule.to_owned()])
                .is_some()
        };
        let found = (asks("git push --force"), asks("git push --delete"));
        assert_eq!(found, (forces, deletes), "{source}");
    }
}

#[test]
fn a_git_rule_finds_an_abbreviated_option() {
    for (rule, source, is_found) in [
        ("git reset --hard", "git -C a reset --har HEAD~1", true),
        ("git reset --hard", "git reset --h", true),
        ("git reset --hard", "git reset --help", false),
        ("git reset --hard", "git reset -- a", false),
        ("git push --mirror", "git push --mi", true),
        ("git push --force-with-lease", "git push --force-w=a", true),
        ("git push --force-with-lease", "git push --force", false),
        ("git push --repo=a", "git push --rep=a", true),
        ("git push --repo=a", "git push --rep=b", false),
        ("git clean", "git rebase --ex 'git clean' main", true),
        ("git clean", "git rebase --exe='git clean' main", true),
        ("tool --hard", "tool --har", false),
    ] {
        let rules = [rule.to_owned()];
        let script = Script::parse(source);
        assert_eq!(script.find_asked(&rules).is_some(), is_found, "{source}");
        assert_eq!(script.find_denied(&rules).is_some(), is_found, "{source}");
    }
}
