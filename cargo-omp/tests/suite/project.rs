//! Projects on disk, and runs of `cargo omp` in them.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

pub const HOST: &str = "x86_64-unknown-linux-gnu";

const SHARED_PROFILE: &str = "
    [profile.dev]
    lto = 'fat'
    debug = 'line-tables-only'
    strip = false
    incremental = false
    build-override = { opt-level = 0, debug = false, debug-assertions = false, overflow-checks = false }
    package.'*' = { opt-level = 0, debug = false, debug-assertions = false, overflow-checks = false }
    package.omp-runtime = { debug-assertions = true, overflow-checks = true }
";

/// Makes that a release profile for the package itself, into which the runtime's generic code is compiled.
/// With `--release`, cargo would build the macros and all other dependencies again.
const AS_RELEASE: &str = "
    [profile.dev]
    opt-level = 3
    debug = false
    debug-assertions = false
    overflow-checks = false
    package.omp-runtime = { debug-assertions = false, overflow-checks = false }
";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

pub fn shared_target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cargo-omp")
}

pub struct Project {
    pub dir: PathBuf,
}

impl Project {
    /// An empty folder outside the repository, whose workspace and configuration must not apply.
    /// Its path has a space in it, and is the same on each run.
    pub fn empty(name: &str) -> Self {
        let mut checkout = DefaultHasher::new();
        env!("CARGO_TARGET_TMPDIR").hash(&mut checkout);
        let dir = env::temp_dir().join(format!("cargo-omp tests {:x}", checkout.finish())).join(name);
        _ = fs::remove_dir_all(&dir);
        fs::create_dir_all(&dir).unwrap();
        Self { dir }
    }

    /// A package without dependencies, whose `main` prints its PTX.
    pub fn bare(name: &str) -> Self {
        /// What `cargo omp` makes in a new target folder takes longer than such a package does.
        static PREPARED: LazyLock<PathBuf> = LazyLock::new(|| {
            let project = Project::empty("prepared");
            project.add_bare_package(".", "prepared");
            project.omp("check").succeeds();
            project.dir.join("target/omp")
        });
        let project = Self::empty(name);
        project.add_bare_package(".", name);
        fs::create_dir(project.dir.join("target")).unwrap();
        project.run("cp", "--archive --target-directory target").arg(&*PREPARED).succeeds();
        project
    }

    pub fn add_bare_package(&self, dir: &str, name: &str) {
        self.write(&format!("{dir}/Cargo.toml"), &format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n"));
        self.write(&format!("{dir}/src/kernel.rs"), &fs::read_to_string(fixture("bare/kernel.rs")).unwrap());
        self.write(
            &format!("{dir}/src/main.rs"),
            r#"mod kernel; fn main() { print!("{}", kernel::image_with::<1>()); }"#,
        );
    }

    /// Pins the versions that the repository has, and builds in a folder that is kept between runs,
    /// so that all projects share their dependencies.
    pub fn share_dependencies(&self) {
        fs::copy(repository().join("Cargo.lock"), self.dir.join("Cargo.lock")).unwrap();
        self.write(".cargo/config.toml", &format!("build.target-dir = {:?}\n{SHARED_PROFILE}", shared_target_dir()));
        self.write("release.toml", AS_RELEASE);
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn write_script(&self, path: &str, body: &str) -> PathBuf {
        self.write(path, &format!("#!/bin/sh\n{body}\n"));
        let path = self.dir.join(path);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn append(&self, path: &str, text: &str) {
        self.write(path, &(fs::read_to_string(self.dir.join(path)).unwrap() + text));
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) {
        self.write(path, &fs::read_to_string(self.dir.join(path)).unwrap().has(from).replace(from, to));
    }

    /// `cargo omp`, with the words of `arguments`.
    pub fn omp(&self, arguments: &str) -> Run {
        self.run(env!("CARGO_BIN_EXE_cargo-omp"), &format!("omp {arguments}"))
    }

    pub fn cargo(&self, arguments: &str) -> Run {
        self.run(env!("CARGO"), arguments)
    }

    pub fn run(&self, program: impl AsRef<OsStr>, arguments: &str) -> Run {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.dir);
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            let prefixes = ["OMP", "CARGO_TARGET", "CARGO_BUILD", "CARGO_PROFILE", "CARGO_TERM", "RUSTC_WRAPPER"];
            let is_setting = text.ends_with("FLAGS") || prefixes.iter().any(|prefix| text.starts_with(prefix));
            // The suite can be run with another LLVM.
            if is_setting && !["OMPX_LLVM", "OMPX_LLD"].contains(&&*text) {
                command.env_remove(&name);
            }
        }
        Run(command).env("OMPX_LIBDEVICE", "none")
    }
}

pub struct Run(Command);

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Output {
        self.finish(true)
    }

    /// Gives the error output.
    #[track_caller]
    pub fn fails(self) -> String {
        self.finish(false).stderr
    }

    #[track_caller]
    pub fn finish(mut self, should_succeed: bool) -> Output {
        let output = self.0.output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        assert_eq!(output.status.success(), should_succeed, "{:?}\n{stderr}", self.0);
        Output { stdout, stderr }
    }
}

/// Assertions that show the text when they fail.
pub trait Text: AsRef<str> {
    #[track_caller]
    fn has(&self, part: &str) -> &Self {
        assert!(self.as_ref().contains(part), "`{part}` is missing from:\n{}", self.as_ref());
        self
    }

    #[track_caller]
    fn lacks(&self, part: &str) -> &Self {
        assert!(!self.as_ref().contains(part), "`{part}` should not be in:\n{}", self.as_ref());
        self
    }

    #[track_caller]
    fn has_in_order(&self, parts: &[&str]) -> &Self {
        let mut rest = self.as_ref();
        for part in parts {
            let Some((_, after)) = rest.split_once(part) else {
                panic!("`{part}` is missing, or out of order, in:\n{}", self.as_ref());
            };
            rest = after;
        }
        self
    }
}

impl<T: AsRef<str> + ?Sized> Text for T {}
