//! Finds libdevice, the CUDA toolkit's maths library.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};

const OVERRIDE: &str = "OMPX_LIBDEVICE";

pub fn find() -> Result<Option<PathBuf>> {
    let path = match env::var_os(OVERRIDE).filter(|value| !value.is_empty()) {
        Some(value) if value == "none" => None,
        Some(value) => {
            let path = PathBuf::from(value);
            ensure!(
                path.is_file(),
                "{OVERRIDE} is `{}`; expected `none`, or the path of `libdevice.10.bc`",
                path.display()
            );
            Some(path)
        }
        None => toolkits().map(|root| root.join("nvvm/libdevice/libdevice.10.bc")).find(|path| path.is_file()),
    };
    Ok(path.map(path::absolute).transpose()?)
}

fn toolkits() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let search_path = env::var_os("PATH").unwrap_or_default();
    let nvcc = env::split_paths(&search_path).find_map(|dir| dir.join("nvcc").canonicalize().ok());
    let around_nvcc = nvcc.and_then(|nvcc| nvcc.ancestors().nth(2).map(Path::to_owned));
    named.chain(around_nvcc).chain([PathBuf::from("/usr/local/cuda")])
}
