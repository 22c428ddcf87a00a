//! Which directory entries decide what a path leads to.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// Linux's own limit, which also ends a cycle.
const MAX_LINKS: usize = 40;

/// Every symbolic link on the way to `path`, then the file itself or the first part that is
/// missing. Each is given in its real directory, which is where its events arrive.
pub(super) fn entries(path: &Path) -> Vec<PathBuf> {
    let mut entries = Vec::new();
    let mut reached = PathBuf::new();
    walk(path, &mut reached, &mut entries);
    entries.push(reached);
    entries
}

/// Returns `None` where the way ends early.
fn walk(path: &Path, reached: &mut PathBuf, links: &mut Vec<PathBuf>) -> Option<()> {
    for component in path.components() {
        if component == Component::ParentDir {
            reached.pop();
            continue;
        }
        reached.push(component);
        if matches!(component, Component::Normal(_))
            && fs::symlink_metadata(&*reached).ok()?.is_symlink()
        {
            let target = fs::read_link(&*reached).ok().filter(|_| links.len() < MAX_LINKS)?;
            links.push(reached.clone());
            reached.pop();
            walk(&target, reached, links)?;
        }
    }
    Some(())
}
