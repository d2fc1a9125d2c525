//! Each function in `plans/` against the text of its plan, or of its errors, in the file beside it.
//!
//! `UPDATE_EXPECT=1 cargo test -p omp-macros` rewrites those files.

use std::fs;

use syn::{Item, ItemFn};

use crate::errors::Errors;
use crate::function::{Attribute, with_plan};
use crate::parse;
use crate::plan::display::Outline;

fn outline(ItemFn { attrs, sig, mut block, .. }: ItemFn) -> String {
    let attribute = attrs.last().expect("each function has one of the attributes");
    let clauses = attribute.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
    let attribute = if attribute.path().is_ident("target") { Attribute::Target } else { Attribute::Offload }(clauses);
    let mut errors = Errors::default();
    parse::rewrite::rewrite(&mut block, attribute.home(), &mut errors);
    let body = parse::body(*block, &sig.output, attribute.home(), &mut errors);
    let text = with_plan(&attribute, &sig, &[], &body, &mut errors, |model, plan| Outline::of(model, plan));
    let errors = errors
        .into_result()
        .err()
        .into_iter()
        .flatten()
        .map(|error| format!("  error: {}\n", error.to_string().replace('\n', "\n    ")));
    format!("fn {}\n{}", sig.ident, text.unwrap_or_else(|| errors.collect()))
}

#[test]
fn plans_are_as_recorded() {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/plans")).unwrap();
    let sources: Vec<_> =
        folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("rs".as_ref())).collect();
    assert!(!sources.is_empty());
    for source in sources {
        let items = syn::parse_file(&fs::read_to_string(&source).unwrap()).unwrap().items.into_iter();
        let outlines: Vec<_> =
            items.filter_map(|it| if let Item::Fn(it) = it { Some(outline(it)) } else { None }).collect();
        expect_test::expect_file![source.with_extension("plan")].assert_eq(&outlines.join("\n"));
    }
}
