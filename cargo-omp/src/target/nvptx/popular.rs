//! Keeps the back end's time linear in a program's size.
//!
//! For each argument of a call to an internal function, it looks through all uses of that function. Those that report
//! panics have many thousands in a large program. It does not look at the uses of a visible function.

use crate::llvm::{Linkage, Module};

const MOST_USES: usize = 500;

pub fn make_visible(module: &Module) {
    let popular = module.functions().into_iter().filter(|it| it.is_local() && it.users().len() > MOST_USES);
    for (number, function) in popular.enumerate() {
        // LLVM leaves a visible name as it is, valid in PTX or not.
        let name: String = function.name().chars().filter(|&it| it.is_ascii_alphanumeric() || it == '_').collect();
        function.set_name(&format!("omp_popular_{number}_{name}"));
        function.set_linkage(Linkage::External);
    }
}
