//! Passwords and sessions.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use parking_lot::Mutex;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::Settings;
use crate::error::{Error, Result, require, require_name};
use crate::store::{Role, Store};

pub(crate) const FIRST_USER: &str = "admin";
pub(crate) const SESSION_SECONDS: i64 = 12 * 3600;

/// A user who has logged in.
#[derive(Clone, Serialize)]
pub(crate) struct Session {
    pub(crate) name: String,
    pub(crate) role: Role,
    /// A page of another site can make the browser send the cookie, but cannot read this.
    pub(crate) csrf: String,
    #[serde(skip)]
    ends_s: i64,
}

pub(crate) struct Accounts {
    /// By the digest of the cookie, so that the time of a look-up says nothing about it.
    sessions: Mutex<HashMap<String, Session>>,
    pub(crate) first_password: PathBuf,
}

impl Accounts {
    pub(crate) fn open(store: &Store, settings: &Settings) -> Result<Self> {
        let first_password = settings.data.join("first-password");
        let accounts = Self { sessions: Mutex::default(), first_password };
        if let Some(password) = &settings.password {
            accounts.set(store, FIRST_USER, Role::Editor, password)?;
        } else if store.users()?.is_empty() {
            let password = secret()?;
            // A temporary file is readable by its owner only.
            let mut file = tempfile::NamedTempFile::new_in(&settings.data)?;
            writeln!(file, "{password}")?;
            file.persist(&accounts.first_password).map_err(|it| it.error)?.sync_all()?;
            store.put_user(FIRST_USER, Role::Editor, &hash(&password)?)?;
        }
        Ok(accounts)
    }

    /// Adds or replaces a user, and ends that user's sessions.
    pub(crate) fn set(&self, store: &Store, name: &str, role: Role, password: &str) -> Result {
        require_name("a user's name", name)?;
        let length = password.chars().count();
        require((10..=256).contains(&length), "a password has 10 to 256 characters")?;
        store.put_user(name, role, &hash(password)?)?;
        self.forget(name);
        Ok(())
    }

    pub(crate) fn remove(&self, store: &Store, name: &str) -> Result {
        store.remove_user(name)?;
        self.forget(name);
        Ok(())
    }

    fn forget(&self, name: &str) {
        self.sessions.lock().retain(|_, session| session.name != name);
        if name == FIRST_USER {
            // It is there only until the first change.
            _ = fs::remove_file(&self.first_password);
        }
    }

    /// Gives the cookie's value, and the session that it stands for.
    pub(crate) fn start(&self, name: String, role: Role, now_s: i64) -> Result<(String, Session)> {
        let session = Session { name, role, csrf: secret()?, ends_s: now_s + SESSION_SECONDS };
        let (cookie, mut sessions) = (secret()?, self.sessions.lock());
        sessions.retain(|_, session| session.ends_s > now_s);
        sessions.insert(digest(&cookie), session.clone());
        Ok((cookie, session))
    }

    pub(crate) fn session(&self, cookie: &str, now_s: i64) -> Option<Session> {
        self.sessions.lock().get(&digest(cookie)).filter(|it| it.ends_s > now_s).cloned()
    }

    pub(crate) fn end(&self, cookie: &str) {
        self.sessions.lock().remove(&digest(cookie));
    }
}

/// The user's role, if the password is right. An unknown name takes as long as a wrong password.
pub(crate) fn verify(store: &Store, name: &str, password: &str) -> Result<Option<Role>> {
    let Some((role, stored)) = store.credentials(name)? else {
        return hash(password).map(|_| None);
    };
    let stored = PasswordHash::new(&stored).map_err(Error::internal)?;
    Ok(Argon2::default().verify_password(password.as_bytes(), &stored).is_ok().then_some(role))
}

fn hash(password: &str) -> Result<String> {
    Ok(Argon2::default().hash_password(password.as_bytes()).map_err(Error::internal)?.to_string())
}

/// 128 random bits.
pub(crate) fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(hex::encode(bytes))
}

pub(crate) fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
