//! The rules and the sessions that the manual shows.

use std::fs;
use std::path::{Path, PathBuf};

use crate::command::folder;
use crate::{rules, sentinel};

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fence = format!("```{language}");
    page.split(&fence).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

/// Each page's rule documents. YAML that is no rule document is fenced as `yml`.
pub(crate) fn yaml_blocks() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut found = Vec::new();
    for page in pages.chain([root.join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        found.extend(blocks(&text, "yaml").into_iter().map(|block| (page.clone(), block.into())));
    }
    assert!(!found.is_empty());
    found
}

#[test]
fn every_yaml_block_loads_without_a_lint() {
    for (page, block) in yaml_blocks() {
        let lints = rules(&block).lint();
        assert!(lints.is_empty(), "{}: {}\n{block}", page.display(), lints[0]);
    }
}

#[test]
fn each_command_prints_what_its_page_shows() {
    let (page, folder) = (include_str!("../../../docs/cli.md").replace('\r', ""), folder());
    fs::write(folder.path().join("rules.yaml"), blocks(&page, "yaml")[0]).unwrap();
    fs::write(folder.path().join("calls.jsonl"), blocks(&page, "json")[0]).unwrap();
    let sessions = blocks(&page, "console");
    let runs = Vec::from_iter(sessions.iter().flat_map(|it| it.split("$ sentinel ").skip(1)));
    assert!(!runs.is_empty());
    for (line, shown) in runs.iter().map(|run| run.split_once('\n').unwrap()) {
        let output = sentinel().current_dir(&folder).args(line.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8([output.stderr, output.stdout].concat()).unwrap(), shown);
    }
}

#[test]
fn the_java_bundle_is_the_policy_shown_for_it() {
    let page = include_str!("../../../docs/java.md");
    assert_eq!(rules(blocks(page, "json")[0]), rules(blocks(page, "yaml")[0]));
}
