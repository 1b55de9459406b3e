//! Where the system and its toolchains keep headers and the sources of libraries.

use std::path::Path;
use std::sync::LazyLock;

use super::PathRules;

/// No folder here holds settings or data, as Homebrew's `etc` and `var` do.
const UNIX: &[&str] = &[
    "/usr/{include,local/include,*-linux-*/include,*-mingw32/include,local/cuda*/targets}",
    "/usr/{lib,lib64,local/lib}/{gcc,gcc-cross,clang,llvm*,python[23]*,pypy*,node_modules,ruby}",
    "/usr/lib/*-linux-*/{glib-2.0/include,dbus-1.0/include,openmpi/include,nodejs,perl,perl5}",
    "/usr/lib/{jvm/*/include,rustlib/src,go*/src}",
    "/usr/share/{nodejs,perl,perl5,go-*/src,gocode/src,cmake*/Modules}",
    "/usr/src/{linux-headers-*,kernels,rustc-*}",
    "/usr/local/{go/src,Cellar}",
    "/{opt/homebrew,home/linuxbrew/.linuxbrew}/{Cellar,include,lib}",
    "/opt/local/include",
    "/Library/Developer/CommandLineTools/{SDKs,usr/include,usr/lib/clang,Library/Frameworks}",
    "/Applications/Xcode*.app/Contents/Developer/Platforms/*/Developer/SDKs",
    "/Applications/Xcode*.app/Contents/Developer/Toolchains/*/usr/{include,lib/clang}",
    "/Library/{Frameworks/Python.framework,Python}",
    "~/.local/lib/python3*",
    "~/{.pyenv/versions,.local/share/uv/python,.nvm/versions/node}/*/{include,lib}",
    "~/.rustup/toolchains/*/lib/rustlib/src",
];
const WINDOWS: &[&str] = &[
    "~/AppData/Local/Programs/Python/*/{include,Lib}",
    "~/AppData/Roaming/{npm/node_modules,Python/*/site-packages}",
    "~/.rustup/toolchains/*/lib/rustlib/src",
];
/// Below each of Windows's folders for programs.
const PROGRAM_FILES: &[&str] = &[
    "Windows Kits/*/{Include,Source}",
    "Microsoft Visual Studio/*/*/VC/Tools/MSVC/*/{include,crt/src,atlmfc/include}",
    "LLVM/{include,lib/clang}",
    "Python3*/{include,Lib}",
    "nodejs/node_modules",
    "Go/src",
];

/// Whether a path with no links in it is such a header or source, or a folder of them.
pub fn is_system_source(real: &Path) -> bool {
    static RULES: LazyLock<Vec<PathRules>> = LazyLock::new(compile);
    RULES.iter().any(|rules| rules.find(real).is_some())
}

/// Each pattern is compiled alone, so that a home folder with a bracket in its name costs only
/// those that start there.
fn compile() -> Vec<PathRules> {
    let fixed = if cfg!(windows) { WINDOWS } else { UNIX };
    let mut patterns: Vec<String> = fixed.iter().copied().map(str::to_owned).collect();
    for variable in ["ProgramFiles", "ProgramFiles(x86)"] {
        if cfg!(windows)
            && let Ok(folder) = std::env::var(variable)
        {
            let below_folder = |below| format!("{folder}/{below}");
            patterns.extend(PROGRAM_FILES.iter().map(below_folder));
        }
    }
    patterns
        .into_iter()
        .filter_map(|pattern| PathRules::new(vec![pattern]).ok())
        .collect()
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn headers_and_libraries_count_but_not_settings_or_data() {
        assert_eq!(compile().len(), UNIX.len());
        for (path, is_source) in [
            ("/usr/include", true),
            ("/usr/include/stdio.h", true),
            ("/usr/lib/gcc/x86_64-linux-gnu/12/include/stddef.h", true),
            ("/usr/lib/python3/dist-packages/yaml/loader.py", true),
            ("/opt/homebrew/Cellar/zlib/1.3/include/zlib.h", true),
            ("/opt/homebrew/etc/my.cnf", false),
            ("/usr/local/etc/key", false),
            ("/usr/includes", false),
            ("/usr", false),
            ("/etc/passwd", false),
        ] {
            assert_eq!(is_system_source(Path::new(path)), is_source, "{path}");
        }
    }
}
