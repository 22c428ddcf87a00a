use std::path::Path;

use rusqlite::Connection;
use sentinel_console::{Console, Settings};

use crate::rig::Rig;

fn schema(folder: &Path) -> (u32, String) {
    let sql = "SELECT user_version, group_concat(sql) FROM pragma_user_version, sqlite_schema";
    Connection::open(folder.join("console.db"))
        .unwrap()
        .query_row(sql, [], |it| it.try_into())
        .unwrap()
}

#[tokio::test]
async fn an_old_database_is_migrated_and_keeps_its_versions() {
    let rig = Rig::with(0, |settings| {
        let old = Connection::open(settings.data.join("console.db")).unwrap();
        old.execute_batch(include_str!("../../migrations/1-rules.sql")).unwrap();
        old.execute_batch(
            "PRAGMA user_version = 1; INSERT INTO apps VALUES ('shop');
             INSERT INTO versions VALUES ('shop', 1, 'admin', 0, '', '', 'resources: []', NULL)",
        )
        .unwrap();
    })
    .await;
    assert_eq!(rig.get("~/rules").await["version"], 1);
    assert_eq!(schema(rig.folder.path()), schema(Rig::new(0).await.folder.path()));
}

#[tokio::test]
async fn a_folder_in_use_or_of_a_newer_schema_is_refused() {
    let Rig { console, folder, .. } = Rig::new(0).await;
    let refusal = || Console::open(Settings::new(folder.path())).unwrap_err().to_string();
    assert_eq!(refusal(), "another console is using it");
    drop(console);
    let database = Connection::open(folder.path().join("console.db")).unwrap();
    database.pragma_update(None, "user_version", 99).unwrap();
    assert!(refusal().starts_with("its schema is version 99"));
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_the_data() {
    use std::os::unix::fs::MetadataExt;

    let rig = Rig::with(0, |settings| settings.password = None).await;
    for name in ["console.db", "console.db-wal", "first-password"] {
        assert_eq!(
            rig.folder.path().join(name).metadata().unwrap().mode() & 0o777,
            0o600,
            "{name}"
        );
    }
}
