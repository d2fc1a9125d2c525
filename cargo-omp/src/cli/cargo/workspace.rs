//! What the manifests say about a build.

use std::path::{self, PathBuf};
use std::{env, fs};

use anyhow::Result;
use serde::Deserialize;
use toml::{Table, Value};

use super::{Arguments, Subcommand};
use crate::cli::toolchain::output_of;

#[derive(Deserialize)]
pub struct Workspace {
    packages: Vec<Package>,
    workspace_default_members: Vec<String>,
    workspace_root: PathBuf,
    pub target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    crate_types: Vec<String>,
}

impl Workspace {
    pub fn find(arguments: &Arguments) -> Result<Self> {
        let mut metadata = super::program();
        metadata.args(["metadata", "--format-version=1", "--no-deps"]);
        metadata.args(["--manifest-path", "--config", "-Z"].into_iter().flat_map(|name| arguments.repeat(name)));
        let mut workspace: Self = serde_json::from_str(&output_of(&mut metadata)?)?;
        if let Some(dir) = arguments.value("--target-dir") {
            workspace.target_directory = path::absolute(dir)?;
        }
        Ok(workspace)
    }

    /// The name of a selected package that builds a `staticlib`.
    pub fn static_library(&self, arguments: &Arguments) -> Option<&str> {
        let named = [arguments.values("--package"), arguments.values("-p")].concat();
        let is_selected = |package: &&Package| {
            if arguments.has("--workspace") {
                !arguments.values("--exclude").contains(&package.name.as_str())
            } else if named.is_empty() {
                self.workspace_default_members.contains(&package.id)
            } else {
                named.contains(&package.name.as_str())
            }
        };
        let is_static = |target: &Target| target.crate_types.iter().any(|kind| kind == "staticlib");
        let mut selected = self.packages.iter().filter(is_selected);
        selected.find(|package| package.targets.iter().any(is_static)).map(|package| package.name.as_str())
    }

    fn manifest(&self) -> Table {
        fs::read_to_string(self.workspace_root.join("Cargo.toml")).unwrap_or_default().parse().unwrap_or_default()
    }

    /// The crates to which a profile gives an `opt-level` of their own. `*` stands for all dependencies.
    pub fn tuned_crates(&self) -> Vec<String> {
        let manifest = self.manifest();
        let profiles = manifest.get("profile").and_then(Value::as_table).into_iter().flat_map(Table::values);
        let packages = profiles.filter_map(|profile| profile.get("package")?.as_table()).flatten();
        let tuned = packages.filter(|(_, settings)| settings.get("opt-level").is_some());
        tuned.map(|(package, _)| package.split(['@', ':']).next().unwrap_or(package).replace('-', "_")).collect()
    }

    /// Whether the manifest or the environment gives the build's profile fat LTO.
    pub fn asks_for_fat_lto(&self, subcommand: Subcommand, arguments: &Arguments) -> bool {
        let manifest = self.manifest();
        let setting = |profile: &str, key: &str| {
            let variable = format!("CARGO_PROFILE_{profile}_{key}").to_uppercase().replace('-', "_");
            env::var(variable).ok().or_else(|| match manifest.get("profile")?.get(profile)?.get(key)? {
                Value::Boolean(value) => Some(value.to_string()),
                value => value.as_str().map(str::to_owned),
            })
        };
        let parent = |profile: &String| match profile.as_str() {
            "bench" => Some("release".to_owned()),
            "test" => Some("dev".to_owned()),
            custom => setting(custom, "inherits"),
        };

        let profile = arguments.value("--profile").unwrap_or(match subcommand {
            _ if arguments.has("--release") || arguments.has("-r") => "release",
            Subcommand::Bench => "bench",
            Subcommand::Test => "test",
            _ => "dev",
        });
        // Cargo reports a cycle of profiles, if this gets to its end.
        let mut lineage = std::iter::successors(Some(profile.to_owned()), parent).take(16);
        lineage.find_map(|profile| setting(&profile, "lto")).is_some_and(|lto| lto == "fat" || lto == "true")
    }
}
