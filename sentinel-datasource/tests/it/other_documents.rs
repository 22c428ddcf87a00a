//! Documents that are not rules.

use std::{fs, sync::Arc};

use parking_lot::Mutex;
use sentinel_core::rules::Format;
use sentinel_datasource::{Error, ErrorKind, Watch, publish_unchecked, watch_with};

use crate::support::*;

type Ports = Arc<Mutex<Vec<u16>>>;

/// Follows a list of ports. Like many parsers, this one takes no text for an empty list.
async fn following(address: &str) -> Result<(Ports, Watch), Error> {
    let ports = Ports::default();
    let target = ports.clone();
    let watch = watch_with(address, move |update| {
        assert!(update.source.ends_with("ports"));
        assert_eq!(update.syntax.format, Some(Format::Toml));
        let list = update.text.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>()?;
        target.lock().clone_from(&list);
        Ok(list.len())
    });
    Ok((ports, watch.await?))
}

#[tokio::test]
async fn a_refused_or_blank_document_keeps_the_last_good_one_also_across_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let (file, snapshots) = (dir.path().join("ports"), dir.path().join("snapshots"));
    let address = format!("{}#format=toml&snapshot={}", file.display(), snapshots.display());
    fs::write(&file, "eighty").unwrap();
    assert_eq!(following(&address).await.unwrap_err().kind(), ErrorKind::Invalid);

    fs::write(&file, "\u{feff}80\r\n").unwrap();
    let (ports, watch) = following(&address).await.unwrap();
    assert_eq!(*ports.lock(), [80]);
    publish_unchecked(&address, "80 443").await.unwrap();
    assert_eq!(until(&watch, |rows| rows[0].version == 2).await[0].rules, 2);

    for (bad, reason) in [("80 x", "invalid digit"), (" \n", "is empty")] {
        publish_unchecked(&address, bad).await.unwrap();
        let says_why = |error: &Error| error.to_string().contains(reason);
        until(&watch, |rows| rows[0].last_error.as_ref().is_some_and(says_why)).await;
        assert_eq!(*ports.lock(), [80, 443]);
    }
    drop(watch);

    let (ports, watch) = following(&address).await.unwrap();
    assert!(watch.status()[0].from_snapshot);
    assert_eq!(*ports.lock(), [80, 443]);
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_a_snapshot() {
    use std::os::unix::fs::PermissionsExt;

    let (dir, snapshots) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let file = dir.path().join("ports");
    fs::write(&file, "80").unwrap();
    let address = format!("{}#format=toml&snapshot={}", file.display(), snapshots.path().display());
    following(&address).await.map(drop).unwrap();
    let snapshot = fs::read_dir(&snapshots).unwrap().next().unwrap().unwrap();
    assert_eq!(snapshot.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
