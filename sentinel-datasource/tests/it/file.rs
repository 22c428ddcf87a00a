use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use sentinel_core::Sentinel;
use sentinel_datasource::{ErrorKind, Watch, fetch, publish, watch};
use tempfile::TempDir;
use tokio::time::sleep;

use crate::support::*;

/// A folder with `rules.json` in it, holding a limit of 1.
fn folder() -> (TempDir, PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("rules.json");
    fs::write(&path, policy(1)).unwrap();
    (dir, path)
}

async fn watching(path: &Path) -> (Sentinel, Watch) {
    let sentinel = Sentinel::new();
    let watch = watch(&sentinel, path).await.unwrap();
    assert_eq!(limit(&sentinel), Some(1));
    (sentinel, watch)
}

#[tokio::test]
async fn a_missing_or_bad_file_at_start_is_an_error() {
    let (dir, path) = folder();
    let start = async |path: &Path| watch(&Sentinel::new(), path).await.unwrap_err();
    let error = start(&dir.path().join("no/such.json")).await;
    assert_eq!(error.kind(), ErrorKind::Missing);
    assert_mentions(&error, "such.json: the file does not exist");
    assert_mentions(&start(dir.path()).await, "not a regular file");

    fs::write(&path, b"\xff\xfe{\0}\0").unwrap();
    assert_mentions(&start(&path).await, "UTF-8");
    fs::write(&path, "").unwrap();
    assert_eq!(start(&path).await.kind(), ErrorKind::Invalid);
    fs::File::create(&path).unwrap().set_len(1 << 30).unwrap();
    assert_mentions(&start(&path).await, "over the limit");
}

#[tokio::test]
async fn a_bad_edit_is_logged_with_its_place_and_the_next_good_one_loads() {
    let ((_dir, path), (logs, _guard)) = (folder(), Logs::capture());
    let (sentinel, watch) = watching(&path).await;
    let bad = "{\"resources\": [\n{\"match\": \"a\", \"limits\": [\n{\"rate\": \"fast\"}]}]}";
    save_by_rename(&path, bad);
    let error = failure(&watch, ErrorKind::Invalid).await;
    assert_eq!(error.rule_error().unwrap().field(), Some("rate"));
    assert_eq!(limit(&sentinel), Some(1));
    let place = r#"rules.json" line=3 rule="resources[0].limits[0]" field="rate""#;
    assert_mentions(&logs.text(), place);

    fs::write(&path, policy(2)).unwrap();
    in_force(&watch, &sentinel, 2).await;
}

/// Saves as editors do: to another name, then by rename.
fn save_by_rename(path: &Path, text: &str) {
    let draft = path.with_extension("tmp");
    fs::write(&draft, text).unwrap();
    fs::rename(draft, path).unwrap();
}

#[tokio::test]
async fn renames_and_recreation_are_followed_without_losing_the_rules() {
    let (_dir, path) = folder();
    let (sentinel, watch) = watching(&path).await;
    for version in 2..=4 {
        save_by_rename(&path, &policy(version));
        in_force(&watch, &sentinel, version).await;
    }
    fs::remove_file(&path).unwrap();
    failure(&watch, ErrorKind::Missing).await;
    assert_eq!(limit(&sentinel), Some(4));
    fs::write(&path, policy(5)).unwrap();
    in_force(&watch, &sentinel, 5).await;
}

#[tokio::test]
async fn the_folder_may_be_deleted_and_made_again() {
    let (dir, path) = folder();
    let (sentinel, watch) = watching(&path).await;
    fs::remove_dir_all(&dir).unwrap();
    failure(&watch, ErrorKind::Missing).await;
    fs::create_dir(&dir).unwrap();
    for version in 2..=3 {
        fs::write(&path, policy(version)).unwrap();
        in_force(&watch, &sentinel, version).await;
    }
}

#[cfg(all(target_os = "linux", feature = "yaml"))]
#[tokio::test]
async fn a_half_written_file_that_parses_is_not_loaded() {
    let (dir, _) = folder();
    let path = dir.path().join("rules.yaml");
    fs::write(&path, policy(1)).unwrap();
    let (sentinel, watch) = watching(&path).await;

    let mut writer = fs::File::create(&path).unwrap();
    writer.write_all(b"resources:\n- match: a\n  limits:\n  - concurrency: 2").unwrap();
    sleep(Duration::from_millis(400)).await;
    writer.write_all(b"5\n").unwrap();
    drop(writer);
    let status = until(&watch, |rows| rows[0].version > 1).await;
    assert_eq!((status[0].version, limit(&sentinel)), (2, Some(25)));
}

#[tokio::test]
async fn a_writer_that_never_closes_the_file_is_followed_too() {
    let (_dir, path) = folder();
    let (sentinel, watch) = watching(&path).await;
    let mut writer = fs::File::create(&path).unwrap();
    writer.write_all(policy(2).as_bytes()).unwrap();
    tokio::time::pause();
    while limit(&sentinel) != Some(2) {
        sleep(Duration::from_secs(1)).await;
    }
    assert_eq!(until(&watch, |rows| rows[0].version > 1).await[0].version, 2);
}

#[tokio::test]
async fn a_file_that_is_never_left_alone_is_still_followed() {
    for pause in [100, 10].map(Duration::from_millis) {
        let (_dir, path) = folder();
        let (_, watch) = watching(&path).await;
        let rewrite = async {
            for version in 2.. {
                fs::write(&path, policy(version)).unwrap();
                sleep(pause).await;
            }
        };
        tokio::select! {
            () = rewrite => unreachable!(),
            status = until(&watch, |rows| rows[0].version > 4) => {
                assert_eq!(status[0].last_failure, None);
            }
        }
    }
}

#[tokio::test]
async fn nothing_is_written_unless_asked() {
    let (dir, path) = folder();
    let modified = || [dir.path(), &path].map(|path| path.metadata().unwrap().modified().unwrap());
    let before = modified();
    let mut read_only = path.metadata().unwrap().permissions();
    read_only.set_readonly(true);
    fs::set_permissions(&path, read_only).unwrap();
    let (_, watch) = watching(&path).await;
    assert_eq!(watch.status()[0].last_failure, None);
    assert_eq!((modified(), fs::read_dir(&dir).unwrap().count()), (before, 1));
}

#[tokio::test]
async fn publishing_checks_the_rules_and_then_replaces_the_file() {
    let (dir, path) = folder();
    let (sentinel, watch) = watching(&path).await;
    assert_eq!(publish(&path, "{ bad").await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(fetch(&path).await.unwrap().text(), policy(1));
    publish(&path, &policy(2)).await.unwrap();
    in_force(&watch, &sentinel, 2).await;
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
}

#[tokio::test]
#[ignore = "prints the figures in the docs"]
async fn time_from_edit_to_enforcement() {
    let in_place: fn(&Path, &str) = |path, text| fs::write(path, text).unwrap();
    for (way, save) in [("in place", in_place), ("by rename", save_by_rename)] {
        let (_dir, path) = folder();
        let (sentinel, watch) = watching(&path).await;
        let mut ten_a_second = tokio::time::interval(Duration::from_millis(100));
        let mut times = Vec::new();
        for version in 2..102 {
            ten_a_second.tick().await;
            let began = tokio::time::Instant::now();
            save(&path, &policy(version));
            in_force(&watch, &sentinel, version).await;
            times.push(began.elapsed());
        }
        print_times(&format!("saved {way}"), times);
    }
}

#[cfg(unix)]
mod links {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[tokio::test]
    async fn config_map_swaps_are_followed() {
        let dir = tempfile::tempdir().unwrap();
        let at = |name: &str| dir.path().join(name);
        let swap_in = |version: usize| {
            let data = format!("..v{version}");
            fs::create_dir(at(&data)).unwrap();
            fs::write(at(&data).join("rules.json"), policy(version)).unwrap();
            symlink(&data, at("..data_tmp")).unwrap();
            fs::rename(at("..data_tmp"), at("..data")).unwrap();
        };
        swap_in(1);
        symlink("..data/rules.json", at("rules.json")).unwrap();
        let (sentinel, watch) = watching(&at("rules.json")).await;
        for version in 2..=3 {
            swap_in(version);
            fs::remove_dir_all(at(&format!("..v{}", version - 1))).unwrap();
            in_force(&watch, &sentinel, version).await;
        }
        assert_eq!(watch.status()[0].last_failure, None);
    }

    #[tokio::test]
    async fn a_link_to_another_folder_is_followed_and_survives_publishing() {
        let ((_dir, target), links) = (folder(), tempfile::tempdir().unwrap());
        let link = links.path().join("link.json");
        symlink(&target, &link).unwrap();
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        let (sentinel, watch) = watching(&link).await;
        fs::write(&target, policy(2)).unwrap();
        in_force(&watch, &sentinel, 2).await;

        publish(&link, &policy(3)).await.unwrap();
        in_force(&watch, &sentinel, 3).await;
        assert!(link.is_symlink());
        assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }

    #[tokio::test]
    async fn a_cycle_of_links_is_an_error() {
        let dir = tempfile::tempdir().unwrap();
        symlink("loop", dir.path().join("loop")).unwrap();
        let error = watch(&Sentinel::new(), dir.path().join("loop")).await.unwrap_err();
        assert_mentions(&error, "cannot read the file");
    }
}
