//! `callmem keys`.

use std::io::Write;

use anyhow::{Context, ensure};
use callmem::config;
use callmem::store::Scope;
use jiff::Timestamp;

use super::flags::{ConfigFlag, NO_STORE, StoreFlags};

/// Make, list and revoke API keys
///
/// Once a key exists, every server on the store requires one. Servers notice a change within a second or two.
#[derive(clap::Args)]
pub struct Keys {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    store: StoreFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key and print its secret, which cannot be read again
    Create {
        /// What it is for, as in "telephony" or "crm"
        name: String,
        /// What it may do: calls, profiles, privacy or operations, separated by commas
        #[arg(long, visible_alias = "scopes", required = true, value_delimiter = ',', value_parser = scope)]
        scope: Vec<Scope>,
        /// The tenant that it acts for
        #[arg(long, default_value = config::DEFAULT)]
        tenant: String,
    },
    /// List the keys of all tenants
    List,
    /// Revoke a key for good
    Revoke {
        /// Its id, as `keys list` shows it
        id: String,
    },
}

impl Keys {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut settings = self.config.settings()?;
        self.store.apply(&mut settings);
        let config = settings.check()?;
        if !config.server.location().is_set_up().await.context("cannot open the store")? {
            ensure!(matches!(self.action, Action::Create { .. }), NO_STORE);
            eprintln!(
                "Making a new store. Only a server with the same --data-dir or --database-url will know this key."
            );
        }
        let store = config.server.open_store().await.context("cannot open the store")?;
        let mut out = std::io::stdout();
        match self.action {
            Action::Create { name, scope, tenant } => {
                ensure!(config.tenant(&tenant).is_some(), "--tenant: the configuration has no [tenants.{tenant}]");
                ensure!(!name.contains(char::is_control), "the name must be one line of text");
                let (key, secret) = store.create_key(&tenant, name.trim(), &scope, Timestamp::now()).await?;
                eprintln!("Made the key {}. Keep its secret now: only a hash is stored.", key.id);
                writeln!(out, "{secret}")?;
            }
            Action::List => {
                writeln!(out, "{:12}  {:12}  {:33}  {:10}  {:10}  NAME", "ID", "TENANT", "SCOPES", "MADE", "REVOKED")?;
                let day = |time: Timestamp| time.strftime("%F").to_string();
                for key in store.list_keys().await? {
                    let scopes = key.scopes.iter().map(Scope::to_string).collect::<Vec<_>>().join(",");
                    let (made, revoked) = (day(key.created_at), key.revoked_at.map_or("-".to_owned(), day));
                    writeln!(out, "{}  {:12}  {scopes:33}  {made}  {revoked:10}  {}", key.id, key.tenant, key.name)?;
                }
            }
            Action::Revoke { id } => {
                let key = store.revoke_key(&id.trim().to_ascii_lowercase(), Timestamp::now()).await?;
                writeln!(out, "Revoked the key {} ({}).", key.id, key.name)?;
            }
        }
        Ok(())
    }
}

fn scope(text: &str) -> Result<Scope, &'static str> {
    text.trim().parse().map_err(|_| "expected calls, profiles, privacy or operations")
}
