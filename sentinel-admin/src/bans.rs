//! The bans of `sentinel-access`, as events.

use std::sync::Arc;

use sentinel_access::{Access, BanEvent};

use crate::{Admin, EventKind};

impl Admin {
    /// Reports each ban that `access` imposes from now on.
    pub fn report_bans(&self, access: &Access) {
        let admin = Arc::downgrade(&self.0);
        access.on_ban(move |event| {
            let (BanEvent::Imposed(ban), Some(admin)) = (event, admin.upgrade()) else { return };
            let left = ban.until.saturating_sub(admin.settings.sentinel.now());
            admin.events.push(EventKind::Ban {
                key: ban.network.to_string(),
                reason: "too many requests failed the access check".into(),
                seconds: left.as_secs_f64().round() as u64,
            });
        });
    }
}
