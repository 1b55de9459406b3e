//! Real toolchains in the default sandbox, with registries on loopback.
//!
//! `scripts/toolchains` installs the programs. Each registry has the packages `one` and `two`.

use std::fs;
use std::path::{Path, PathBuf};

use axum::Router;
use axum::http::{StatusCode, Uri, header};

use crate::support::site::Site;
use crate::support::*;

const SECRET: &str = "PLACEHOLDER";

/// A machine with the toolchains on its PATH, and the address of its registries.
fn machine() -> (Machine, String) {
    let machine = Machine::new().with("PATH", &std::env::var("PATH").unwrap());
    let folder = machine.root.join("registry");
    let serve = move |uri: Uri| std::future::ready(registry_file(&folder, uri.path()));
    let url = Site::serve(Router::new().fallback(serve)).url;
    machine.write("../registry.py", include_str!("toolchains/registry.py"));
    machine.sh(&format!(
        "/usr/bin/python3 ../registry.py ../registry {url}"
    ));
    (machine, url)
}

type Reply = Result<([(header::HeaderName, &'static str); 1], Vec<u8>), StatusCode>;

fn registry_file(folder: &Path, path: &str) -> Reply {
    let path = percent_encoding::percent_decode_str(&path[1..]).decode_utf8_lossy();
    let file = if path.starts_with("playwright/") {
        folder.join("ffmpeg.zip")
    } else {
        folder.join(&*path)
    };
    let candidates = [
        (file.join("index"), "application/json"),
        (file.join("index.html"), "text/html"),
        (file, "application/octet-stream"),
    ];
    let read = |(file, kind): (PathBuf, &'static str)| {
        Some(([(header::CONTENT_TYPE, kind)], fs::read(file).ok()?))
    };
    let found = candidates.into_iter().find_map(read);
    found.ok_or(StatusCode::NOT_FOUND)
}

/// As [`machine`], with a project, and an `.npmrc` that has the registry and a token.
fn node_machine() -> (Machine, String) {
    let (machine, url) = machine();
    machine.write("package.json", r#"{"name": "p", "version": "1.0.0"}"#);
    machine.write(
        "../home/.npmrc",
        format!("registry={url}/npm/\n//127.0.0.1/:_authToken={SECRET}\nupdate-notifier=false\n"),
    );
    (machine, url)
}

/// Sets a variable to a folder that only it leads to.
fn moving(machine: Machine, variable: &str) -> Machine {
    let folder = machine.outside.join(variable);
    machine.with(variable, folder.to_str().unwrap())
}

/// Gives a chat whose sandbox starts after the registries have gone.
fn without_registries(machine: &Machine) -> Chat {
    fs::remove_dir_all(machine.root.join("registry")).unwrap();
    machine.chat("offline")
}

#[test]
fn a_variable_that_names_the_home_folder_does_not_open_it() {
    let machine = Machine::new();
    let home = machine.home.to_str().unwrap().to_owned();
    machine.make_folder("../home/.cache/pip");
    let mut machine = machine.with("PIP_CACHE_DIR", &home).with("GOCACHE", "/");
    let chat = machine.start("balanced");
    chat.run("touch ~/new").done(1);
    chat.output("touch $PIP_CACHE_DIR/new");
    assert!(machine.has("../home/.cache/pip/new"));
}

#[test]
fn a_policys_own_caches_do_not_follow_variables() {
    let mut machine = moving(Machine::new(), "UV_CACHE_DIR");
    machine.make_folder("../outside/UV_CACHE_DIR");
    let chat = machine.start("writable_caches = []");
    chat.run("touch $UV_CACHE_DIR/new").done(1);
    assert!(!machine.has("../home/.cache/longarm-sandbox"));
}

#[test]
fn a_missing_cache_is_the_sandboxes_own_until_the_owner_has_one() {
    let mut machine = Machine::new();
    let chat = machine.start("balanced");
    chat.output("mkdir -p \"$UV_CACHE_DIR\" \"$BUN_INSTALL_CACHE_DIR\"");
    assert!(machine.has("../home/.cache/longarm-sandbox/uv/cache"));
    assert!(!machine.has("../home/.cache/uv") && !machine.has("../home/.bun"));

    machine.make_folder("../home/.cache/uv");
    machine.make_folder("../home/.cargo");
    let later = machine.chat("later");
    later.output("test -z \"$UV_CACHE_DIR\" && touch ~/.cache/uv/new ~/.cargo/registry/new");
}

#[test]
#[ignore = "needs uv, go and pnpm"]
fn tools_that_are_not_on_the_servers_path_have_caches() {
    let (machine, _) = node_machine();
    let mut machine = machine.with("PATH", "/usr/bin:/bin");
    machine.write("main.go", "package main\nfunc main() {}\n");
    let path = std::env::var("PATH").unwrap();
    let chat = machine.start("balanced");
    chat.output(&format!(
        "PATH='{path}'; uv venv && go build main.go && pnpm add @acme/one"
    ));
    assert!(!machine.has("../home/.cache/go-build") && !machine.has("../home/go"));
    machine.sh(&format!("PATH='{path}'; pnpm add @acme/two"));
}

#[test]
#[ignore = "needs npm"]
fn npm_has_the_owners_registry_and_not_its_token() {
    let mut machine = moving(node_machine().0, "npm_config_cache");
    let chat = machine.start("balanced");
    assert_has(&chat.output("npm install --no-audit @acme/one"), "added 1");
    assert!(machine.has("../outside/npm_config_cache/_cacache"));
    let seen = chat.output(r#"cat ~/.npmrc "$NPM_CONFIG_USERCONFIG"; env"#);
    assert!(!seen.contains(SECRET), "{seen}");
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm_shares_the_owners_store() {
    let mut machine = moving(node_machine().0, "XDG_DATA_HOME");
    machine.start("balanced").output("pnpm add @acme/one");
    machine.sh("pnpm remove @acme/one; pnpm add @acme/two");
    machine.chat("first").output("pnpm add @acme/one");
    assert!(machine.has("node_modules/@acme/one/main.js"));
    assert!(!machine.has("node_modules/.pnpm-store"));
}

#[test]
#[ignore = "needs pnpm10"]
fn pnpm_10_shares_the_owners_store() {
    let (mut machine, _) = node_machine();
    machine.write("web/package.json", "{}");
    machine.sh("rm package.json; cd web; pnpm10 add @acme/one");
    let chat = machine.start("balanced");
    chat.output("cd web && pnpm10 add @acme/two");
    assert!(machine.has("web/node_modules/@acme/two/main.js"));
}

#[test]
#[ignore = "needs yarn"]
fn yarn_1_installs() {
    let mut machine = moving(node_machine().0, "YARN_CACHE_FOLDER");
    // Otherwise it looks on the internet for a newer yarn.
    let add = "yarn add --non-interactive @acme/one";
    machine.start("balanced").output(add);
    assert!(machine.has("node_modules/@acme/one/main.js"));
    assert!(machine.has("../outside/YARN_CACHE_FOLDER/v6"));
}

#[test]
#[ignore = "needs yarn-berry"]
fn yarn_berry_installs() {
    let (mut machine, url) = node_machine();
    machine.write(
        "../home/.yarnrc.yml",
        format!(
            "npmRegistryServer: {url}/npm\nunsafeHttpWhitelist: [127.0.0.1]\n\
            enableTelemetry: false\n"
        ),
    );
    machine.make_folder("../home/.yarn/berry");
    machine.start("balanced").output("yarn-berry add @acme/one");
    assert_has(&machine.names("../home/.yarn/berry/cache"), "@acme-one");
}

#[test]
#[ignore = "needs bun"]
fn bun_installs() {
    let mut machine = moving(node_machine().0, "XDG_CACHE_HOME");
    machine.start("balanced").output("bun add @acme/one");
    assert!(machine.has("node_modules/@acme/one/main.js"));
    assert!(machine.has("../outside/XDG_CACHE_HOME/.bun/install/cache/@acme"));
}

#[test]
#[ignore = "needs corepack"]
fn corepack_has_its_own_downloads_and_the_owners() {
    let (machine, url) = node_machine();
    let mut machine = machine
        .with("COREPACK_NPM_REGISTRY", &format!("{url}/npm"))
        .with("COREPACK_INTEGRITY_KEYS", "0");
    let chat = machine.start("balanced");
    assert_has(&chat.output("corepack pnpm@9.0.1"), "pnpm 9.0.1");
    assert!(!machine.has("../home/.cache/node/corepack"));

    machine.sh("corepack pnpm@9.0.2");
    let chat = without_registries(&machine);
    assert_has(&chat.output("corepack pnpm@9.0.2"), "pnpm 9.0.2");
    chat.run("touch $COREPACK_HOME/v1/pnpm/9.0.2/new").done(1);
}

#[test]
#[ignore = "needs playwright-core"]
fn playwright_has_its_own_downloads_and_the_owners() {
    const INSTALL: &str = "playwright-core install ffmpeg";
    let (machine, url) = machine();
    let mut machine = moving(machine, "PLAYWRIGHT_BROWSERS_PATH")
        .with("PLAYWRIGHT_DOWNLOAD_HOST", &format!("{url}/playwright"));
    let chat = machine.start("balanced");
    assert_has(&chat.output(INSTALL), "downloaded");
    assert!(!machine.has("../outside/PLAYWRIGHT_BROWSERS_PATH"));

    chat.output("rm -r $PLAYWRIGHT_BROWSERS_PATH/ffmpeg-*");
    machine.sh(INSTALL);
    without_registries(&machine).output(INSTALL);
}

#[test]
#[ignore = "needs python3.12"]
fn pip_has_the_owners_index_and_not_its_password() {
    let (machine, url) = machine();
    let index = url.replace("://", &format!("://me:{SECRET}@")) + "/pypi";
    let mut machine = moving(machine, "PIP_CACHE_DIR").with("PIP_INDEX_URL", &index);
    let chat = machine.start("balanced");
    chat.output("python3.12 -m pip install --target lib one && touch $PIP_CACHE_DIR/new");
    assert!(machine.has("lib/one.py"));
    assert_eq!(chat.output("echo $PIP_INDEX_URL"), format!("{url}/pypi"));
}

#[test]
#[ignore = "needs uv"]
fn uv_installs_and_has_its_own_tools() {
    let (machine, url) = machine();
    let mut machine =
        moving(machine, "UV_CACHE_DIR").with("UV_DEFAULT_INDEX", &format!("{url}/pypi"));
    machine.sh("uv tool install one");
    let chat = machine.start("balanced");
    chat.output("uv init --bare --name p && uv add two && uv tool install two");
    assert_has(&chat.output("uv run two"), "two 1.0");
    assert_has(&chat.output("uvx --offline one"), "one 1.0");
    assert!(!machine.has("../home/.local/share/uv/tools/two"));
}

#[test]
#[ignore = "needs poetry"]
fn poetry_adds_to_the_owners_virtualenv_without_changing_it() {
    let (mut machine, url) = machine();
    machine.write(
        "pyproject.toml",
        format!(
            "[project]\nname = 'p'\nversion = '1'\nrequires-python = '>=3.9'\n\
            [tool.poetry]\npackage-mode = false\n\
            [[tool.poetry.source]]\nname = 'r'\nurl = '{url}/pypi'\n"
        ),
    );
    machine.sh("poetry add one");
    let chat = machine.start("balanced");
    chat.output("poetry add two");
    let both = chat.output("poetry run sh -c 'one && two'");
    assert_has_all(&both, &["one 1.0", "two 1.0"]);
    assert_eq!(machine.sh("find ~/.cache/pypoetry -name two.py"), "");
}

#[test]
fn cargo_fetches_into_a_moved_home() {
    let (machine, url) = machine();
    // The real programs, since rustup's would look for a toolchain in this machine's home.
    let programs = Path::new(env!("CARGO")).parent().unwrap().display();
    let path = format!("{programs}:{}", machine.env["PATH"]);
    let mut machine = moving(machine, "CARGO_HOME")
        .with("PATH", &path)
        .with("CARGO_REGISTRIES_R_INDEX", &format!("sparse+{url}/cargo/"));
    machine.write(
        "../outside/CARGO_HOME/credentials.toml",
        format!("# {SECRET}"),
    );
    let chat = machine.start("balanced");
    chat.output("cargo init --vcs none --name p && cargo add one --registry r && cargo fetch");
    assert!(machine.has("../outside/CARGO_HOME/registry/cache"));
    let seen = chat.run("cat $CARGO_HOME/credentials.toml").text;
    assert!(!seen.contains(SECRET), "{seen}");
    chat.run("mkdir $CARGO_HOME/bin").done(1);
}

#[test]
#[ignore = "needs go"]
fn go_builds_with_moved_caches() {
    let (machine, url) = machine();
    let mut machine = moving(moving(machine, "GOMODCACHE"), "GOCACHE")
        .with("GOPROXY", &format!("{url}/go"))
        .with("GOSUMDB", "off")
        // Otherwise the test's folder could not be removed.
        .with("GOFLAGS", "-modcacherw");
    let build = "go mod init p && go get acme.test/one && go build acme.test/one";
    machine.start("balanced").output(build);
    assert!(machine.has("../outside/GOMODCACHE/acme.test/one@v1.0.0"));
}

#[test]
#[ignore = "needs mvn"]
fn maven_fetches_into_the_owners_repository() {
    let (machine, url) = machine();
    // Java takes the home folder from the account, and not from HOME.
    let options = format!("-Duser.home={}", machine.home.display());
    let mut machine = machine.with("MAVEN_OPTS", &options);
    machine.write(
        "../home/.m2/settings.xml",
        format!(
            "<settings><mirrors><mirror><id>r</id><mirrorOf>*</mirrorOf>\
            <url>{url}/maven</url></mirror></mirrors></settings>"
        ),
    );
    machine.write(
        "pom.xml",
        "<project><modelVersion>4.0.0</modelVersion><artifactId>p</artifactId><parent>\
        <groupId>acme</groupId><artifactId>one</artifactId><version>1</version></parent></project>",
    );
    machine.start("balanced").output("mvn -B -q validate");
    assert!(machine.has("../home/.m2/repository/acme/one/1/one-1.pom"));
}

#[test]
#[ignore = "needs gradle"]
fn gradle_has_its_own_home_with_the_owners_settings() {
    let (machine, url) = machine();
    let mut machine = moving(machine, "GRADLE_USER_HOME");
    machine.write(
        "../outside/GRADLE_USER_HOME/gradle.properties",
        format!("mirror={url}/maven\nmirrorPassword={SECRET}\n"),
    );
    machine.write("settings.gradle", "");
    machine.write(
        "build.gradle",
        "repositories { maven { url = mirror; allowInsecureProtocol = true } }\n\
        configurations { lib }\n\
        dependencies { lib 'acme:one:1@jar' }\n\
        println \"${configurations.lib.singleFile.name} [$mirrorPassword]\"\n",
    );
    let chat = machine.start("balanced");
    assert_has(
        &chat.output("gradle -q --no-daemon help </dev/null"),
        "one-1.jar []",
    );
    assert!(!machine.has("../outside/GRADLE_USER_HOME/caches"));
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit_runs_the_hooks_that_the_owner_fetched() {
    let (mut machine, _) = machine();
    machine.script("../hooks/ok.sh", "true");
    machine.write(
        "../hooks/.pre-commit-hooks.yaml",
        "[{id: ok, name: ok, entry: ok.sh, language: script, always_run: true}]",
    );
    machine.write(
        ".pre-commit-config.yaml",
        "repos: [{repo: ../hooks, rev: v1.0, hooks: [{id: ok}]}]",
    );
    machine.sh(
        "(cd ../hooks; git init -q; git add .; git commit -qm one; git tag v1.0)
        git init -q; git add .; pre-commit install; git commit -qm one; rm -rf ../hooks",
    );
    // The change that is not staged is set aside in the cache.
    let commit = "echo 1 > a && git add a && echo 2 > a && git commit -qm two";
    assert_has(&machine.start("balanced").output(commit), "Passed");
}

#[test]
#[ignore = "needs direnv"]
fn direnv_loads_only_what_the_owner_allowed() {
    let (mut machine, _) = machine();
    machine.write(".envrc", "export STAGE=dev\n");
    machine.write("other/.envrc", "");
    machine.sh("direnv allow");
    let chat = machine.start("balanced");
    assert_has(&chat.output("direnv exec . printenv STAGE"), "dev");
    chat.run("direnv allow other").done(1);
}

#[test]
#[ignore = "needs mise"]
fn mise_picks_the_projects_version() {
    let (mut machine, _) = machine();
    let node = "../home/.local/share/mise/installs/node/1.2.3/bin/node";
    machine.script(node, "echo chosen");
    machine.write(".tool-versions", "node 1.2.3\n");
    let seen = machine.start(OFFLINE).output("mise exec -- node");
    assert_has(&seen, "chosen");
    assert!(!seen.contains("WARN"), "{seen}");
}
