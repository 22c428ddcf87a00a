//! The rules that the manual shows.

use std::fs;
use std::path::Path;

use crate::rules;

/// YAML that is no rule document is fenced as `yml`.
#[test]
fn every_yaml_block_loads_without_a_lint() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut blocks = 0;
    for page in pages.chain([root.join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        for rest in text.split("```yaml").skip(1) {
            let (block, _) = rest.split_once("```").unwrap();
            let lints = rules(block).lint();
            assert!(lints.is_empty(), "{}: {}\n{block}", page.display(), lints[0]);
            blocks += 1;
        }
    }
    assert!(blocks > 0);
}
