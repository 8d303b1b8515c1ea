//! The templates that plumb has itself.

pub(super) struct BuiltIn {
    pub name: &'static str,
    pub summary: &'static str,
    /// Names and texts, the project file first.
    pub files: &'static [(&'static str, &'static str)],
}

/// The files end in `.in`, so that tools do not take them for parts of this repository.
macro_rules! template {
    ($name:literal, $summary:literal, [$($file:literal),*]) => {
        BuiltIn {
            name: $name,
            summary: $summary,
            files: &[$((
                $file,
                include_str!(concat!("../../../assets/templates/", $name, "/", $file, ".in")),
            )),*],
        }
    };
}

pub const ALL: [BuiltIn; 4] = [
    template!("yaml", "needs nothing but plumb", ["Pulumi.yaml"]),
    template!(
        "python",
        "Python, with pip in a virtual environment",
        ["Pulumi.yaml", "__main__.py", "requirements.txt", ".gitignore"]
    ),
    template!(
        "typescript",
        "TypeScript on Node.js, with npm",
        ["Pulumi.yaml", "index.ts", "package.json", "tsconfig.json", ".gitignore"]
    ),
    template!("go", "a Go module", ["Pulumi.yaml", "main.go", "go.mod"]),
];
