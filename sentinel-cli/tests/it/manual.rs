//! The rules that the manual shows.

use std::fs;
use std::path::{Path, PathBuf};

use crate::rules;

/// Each page's rule documents. YAML that is no rule document is fenced as `yml`.
pub(crate) fn yaml_blocks() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut blocks = Vec::new();
    for page in pages.chain([root.join("README.md")]) {
        for rest in fs::read_to_string(&page).unwrap().split("```yaml").skip(1) {
            blocks.push((page.clone(), rest.split_once("```").unwrap().0.into()));
        }
    }
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn every_yaml_block_loads_without_a_lint() {
    for (page, block) in yaml_blocks() {
        let lints = rules(&block).lint();
        assert!(lints.is_empty(), "{}: {}\n{block}", page.display(), lints[0]);
    }
}
