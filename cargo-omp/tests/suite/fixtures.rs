//! The programs in `fixtures/regions`, which use the runtime, and their PTX.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::sync::{LazyLock, Mutex};

use object::{Object, ObjectSection};

use crate::project::{HOST, Project, Run, fixture, repository, shared_target_dir};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Profile {
    Debug,
    Release,
}

pub const PROFILES: [Profile; 2] = [Profile::Debug, Profile::Release];

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::empty("regions");
    let [runtime, abi] = ["omp-runtime", "omp-abi"].map(|name| repository().join(name));
    // A plain dependency on `libm` turns on its assembly for the runtime too.
    let mut manifest = format!(
        "package = {{ name = 'regions', edition = '2024' }}\n\
         dependencies = {{ omp-runtime.path = {runtime:?}, omp-abi.path = {abi:?}, libm = '0.2' }}\n"
    );
    for name in ["regions", "hooks", "host_loops", "host_only", "oversized", "large_bodies", "frees", "recycled_frees"]
    {
        let path = fixture(&format!("regions/{name}.rs"));
        manifest += &format!("[[bin]]\nname = '{name}'\npath = {path:?}\n");
    }
    project.write("Cargo.toml", &manifest);
    // Most of a link's time would go into optimising the runtime's host code, which these tests do not look at.
    let hurry = |name| format!("println!(\"cargo::rustc-link-arg-bin={name}=-Wl,--lto-O0,--lto-CGO0\");");
    project.write(
        "build.rs",
        &format!("fn main() {{ {} }}", ["regions", "hooks", "host_loops", "recycled_frees"].map(hurry).concat()),
    );
    project.share_dependencies();
    project
});

/// Runs `cargo omp` on one of the programs, while no other test replaces what it builds.
pub fn with_command<T>(command: &str, program: &str, profile: Profile, finish: impl FnOnce(Run) -> T) -> T {
    static BUILD: Mutex<()> = Mutex::new(());
    let _alone = BUILD.lock();
    let profile = if profile == Profile::Release { "--config release.toml" } else { "" };
    finish(PROJECT.omp(&format!("{command} --bin {program} {profile}")))
}

/// What a program prints when it has the emulated device.
pub fn run_emulated(program: &str, profile: Profile) -> String {
    with_command("run", program, profile, |run| run.env("OMPX_DEVICES", "emulated").succeeds().stdout)
}

/// The PTX of a program, which is built once.
pub fn ptx(program: &'static str, profile: Profile) -> Ptx {
    static BUILT: LazyLock<Mutex<HashMap<(&str, Profile), Ptx>>> = LazyLock::new(Mutex::default);
    let mut built = BUILT.lock().expect("the fixtures build");
    built.entry((program, profile)).or_insert_with(|| ptx_with(program, profile, "none".as_ref())).clone()
}

/// What a library or a program, which both use the runtime, offers to the others in its process.
pub fn exported_symbols(target: &str, file: &str) -> Vec<String> {
    let project = Project::empty("exports");
    let runtime = repository().join("omp-runtime");
    project.write(
        "Cargo.toml",
        &format!(
            "package = {{ name = 'exporter', edition = '2024' }}\n\
             lib = {{ name = 'plugin', crate-type = ['cdylib'] }}\n\
             dependencies = {{ omp-runtime.path = {runtime:?}, libm = '0.2' }}\n"
        ),
    );
    let function = "#[unsafe(no_mangle)] pub extern \"C\" fn count_devices() { omp::get_num_devices(); }";
    project.write("src/lib.rs", function);
    project.write("src/main.rs", &format!("{function} fn main() {{ count_devices() }}"));
    project.write("build.rs", r#"fn main() { println!("cargo::rustc-link-arg-bins=-rdynamic") }"#);
    project.share_dependencies();
    project.omp(&format!("build {target}")).succeeds();

    let bytes = fs::read(shared_target_dir().join(HOST).join("debug").join(file)).unwrap();
    let exports = object::File::parse(&*bytes).unwrap().exports().unwrap();
    exports.iter().map(|export| String::from_utf8_lossy(export.name()).into_owned()).collect()
}

/// The table of images in the release build of a program.
pub fn image_table(program: &str) -> Vec<u8> {
    let binary = with_command("build", program, Profile::Release, |build| {
        build.succeeds();
        fs::read(shared_target_dir().join(HOST).join("debug").join(program)).unwrap()
    });
    object::File::parse(&*binary).unwrap().section_by_name(omp_abi::image::SECTION).unwrap().data().unwrap().to_owned()
}

/// The host's machine code in the release build of a program, as text.
pub fn host_assembly(program: &str) -> String {
    let binary = shared_target_dir().join(HOST).join("debug").join(program);
    with_command("build", program, Profile::Release, |build| {
        build.succeeds();
        PROJECT.run("objdump", "--disassemble --demangle --no-show-raw-insn").arg(binary).succeeds().stdout
    })
}

pub fn ptx_with(program: &str, profile: Profile, libdevice: &OsStr) -> Ptx {
    Ptx(with_command("ptx", program, profile, |run| run.env("OMPX_LIBDEVICE", libdevice).succeeds().stdout))
}

#[derive(Clone)]
pub struct Ptx(pub String);

impl Ptx {
    /// The entries whose names are `name` and an id.
    pub fn instances(&self, name: &str) -> Vec<String> {
        let is_named = |entry: &&str| {
            let symbol = entry.split('(').next().unwrap_or_default();
            symbol.rsplit_once('_').is_some_and(|(stem, _id)| stem == name)
        };
        let entries = self.0.split(".visible .entry ").skip(1).filter(is_named);
        let bodies = entries.map(|entry| entry.split("\n}\n").next().unwrap_or_default());
        let is_code = |line: &&str| !["\t.loc\t", "$L__tmp"].iter().any(|start| line.starts_with(start));
        let bodies = bodies.map(|body| body.split_inclusive('\n').filter(is_code).collect::<String>());
        // LLVM 23 spells out PTX's defaults.
        bodies.map(|body| body.replace("atom.relaxed.gpu.", "atom.")).collect()
    }

    /// A loop has two kernels; this is the one for a launch that has proved its indices in bounds,
    /// which reads fewer of their limits.
    #[track_caller]
    pub fn kernel(&self, name: &str) -> String {
        let instances = self.instances(name);
        assert!(matches!(instances.len(), 1 | 2), "`{name}` has {} instances", instances.len());
        instances.into_iter().min_by_key(|kernel| kernel.matches("ld.param").count()).unwrap()
    }
}

/// Fails if `kernel` has a stack, or an access that does not name its address space.
#[track_caller]
pub fn assert_no_generic_or_local_access(kernel: &str) {
    let opcodes = kernel.lines().filter_map(|line| line.split_whitespace().find(|word| !word.starts_with('@')));
    for access in opcodes.filter(|opcode| ["ld.", "st.", "atom."].iter().any(|kind| opcode.starts_with(kind))) {
        let is_specific = [".param", ".global", ".shared"].iter().any(|space| access.contains(space));
        assert!(is_specific, "`{access}` is in:\n{kernel}");
    }
}

/// The innermost loops of `kernel`: the text from a label to a later branch back to it.
pub fn inner_loops(kernel: &str) -> Vec<&str> {
    let body = |(start, _): (usize, &str)| {
        let label = kernel[start + 1..].split_once(':')?.0;
        let end = start + kernel[start..].find(&format!("\t{label};"))?;
        Some(start..end)
    };
    let loops: Vec<_> = kernel.match_indices("\n$L__BB").filter_map(body).collect();
    let innermost =
        loops.iter().filter(|outer| !loops.iter().any(|inner| outer.start < inner.start && inner.end <= outer.end));
    innermost.map(|range| &kernel[range.clone()]).collect()
}
