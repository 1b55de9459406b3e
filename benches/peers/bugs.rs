//! Three bugs in released packages, each with a one-line fix from the next release. `scripts/peers`
//! fetches the packages.

/// A bug, and what a model would find out about it.
pub struct Bug {
    /// The package's folder below `bugs`.
    pub package: &'static str,
    /// Python that fails until the bug is fixed.
    pub check: &'static str,
    pub function: &'static str,
    pub file: &'static str,
    /// The function's first and last line.
    pub lines: (usize, usize),
    pub old: &'static str,
    pub new: &'static str,
}

pub const BUGS: [Bug; 3] = [
    // `replace` forgets a subclass.
    Bug {
        package: "semver-3.0.1",
        check: "import semver\nclass Own(semver.Version): pass\n\
                assert type(Own(1).replace(minor=2)) is Own",
        function: "def replace",
        file: "semver/version.py",
        lines: (656, 680),
        old: "            return Version(**version)  # type: ignore",
        new: "            return type(self)(**version)  # type: ignore",
    },
    // A word that starts with an accent gets no capital.
    Bug {
        package: "inflection-0.3.1",
        check: "import inflection\n\
                assert inflection.titleize('ana \\xedndia') == 'Ana \\xcdndia'",
        function: "def titleize",
        file: "inflection.py",
        lines: (351, 373),
        old: r#"        r"\b('?[a-z])","#,
        new: r#"        r"\b('?\w)","#,
    },
    // A very large size overflows.
    Bug {
        package: "humanize-4.11.0",
        check: "import humanize\nassert 'inf' not in humanize.naturalsize(1e308)",
        function: "def naturalsize",
        file: "humanize/filesize.py",
        lines: (34, 105),
        old: "    ret: str = format % (base * bytes_ / unit) + s",
        new: "    ret: str = format % (base * (bytes_ / unit)) + s",
    },
];
