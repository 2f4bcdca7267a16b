//! The flags that several commands share: the configuration, the store, the tenant and the person concerned.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use callmem::config::{self, Settings};
use callmem::embedding::Embeddings;
use callmem::profile::{Identity, RawIdentity};
use callmem::service::{PrivacyService, ProfileService};

/// The actor that the access log shows for these commands.
const ACTOR: &str = "cli";

pub const NO_STORE: &str = "there is no callmem store there: give the server's --data-dir, --database-url or --config";

#[derive(clap::Args)]
pub struct ConfigFlag {
    /// A TOML file of agents, models and limits. Flags override it.
    #[arg(long, global = true, value_name = "FILE", env = "CALLMEM_CONFIG")]
    config: Option<PathBuf>,
}

impl ConfigFlag {
    pub fn settings(&self) -> anyhow::Result<Settings> {
        Ok(self.config.as_deref().map(Settings::read).transpose()?.unwrap_or_default())
    }
}

#[derive(clap::Args)]
pub struct StoreFlags {
    /// Where the embedded store keeps its files, when there is no database URL [default: callmem-data]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A Postgres URL, as in postgres://user:password@host/callmem
    #[arg(long, global = true, value_name = "URL", env = "DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
}

impl StoreFlags {
    pub fn apply(&self, settings: &mut Settings) {
        let server = &mut settings.server;
        server.database_url = self.database_url.clone().or(server.database_url.take());
        server.hash_key = std::env::var("CALLMEM_HASH_KEY").ok().map(|key| key.trim().to_owned());
        server.hash_key.take_if(|key| key.is_empty());
        if let Some(data_dir) = &self.data_dir {
            server.data_dir.clone_from(data_dir);
        }
    }
}

#[derive(clap::Args)]
pub struct TenantFlags {
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    store: StoreFlags,
    /// The tenant whose callers these are
    #[arg(long, global = true, default_value = config::DEFAULT)]
    tenant: String,
}

impl TenantFlags {
    pub fn has_config(&self) -> bool {
        self.config.config.is_some()
    }

    pub async fn open(self) -> anyhow::Result<Services> {
        let mut settings = self.config.settings()?;
        self.store.apply(&mut settings);
        let config = settings.check()?;
        let name = self.tenant.trim();
        let tenant = config.tenant(name).cloned();
        let tenant = tenant.with_context(|| format!("--tenant: the configuration has no [tenants.{name}]"))?;
        // Creating an empty store here would give an erasure receipt while the person is still in the real store.
        let is_there = config.server.location().is_set_up().await.context("cannot open the store")?;
        ensure!(is_there, NO_STORE);
        let store = config.server.open_store().await.context("cannot open the store")?;
        let profiles = ProfileService::standalone(config.clone(), store.clone(), tenant.clone(), ACTOR);
        Ok(Services { profiles, privacy: PrivacyService::standalone(config, store, tenant, ACTOR) })
    }
}

/// The services that the commands use, acting for one tenant.
pub struct Services {
    pub profiles: ProfileService,
    pub privacy: PrivacyService,
}

#[derive(clap::Args)]
pub struct ReferenceFlag {
    /// Your own reference for the request, for the receipt and the ledger. It must not name the person
    #[arg(long, global = true, value_name = "TEXT")]
    reference: Option<String>,
}

impl ReferenceFlag {
    pub fn apply(&self, services: Services) -> anyhow::Result<Services> {
        let privacy = services.privacy.with_reference(self.reference.as_deref().unwrap_or_default())?;
        Ok(Services { privacy, ..services })
    }
}

#[derive(clap::Args)]
#[group(id = "who", multiple = true)]
pub struct CallerFlags {
    /// The person's phone number, in any usual form
    #[arg(long, value_name = "NUMBER")]
    phone: Option<String>,
    /// Their id in the CRM
    #[arg(long, value_name = "ID")]
    customer_id: Option<String>,
    /// Their e-mail address
    #[arg(long, value_name = "ADDRESS")]
    email: Option<String>,
    /// The id of their profile
    #[arg(long, value_name = "ID")]
    profile_id: Option<String>,
}

impl CallerFlags {
    pub fn is_given(&self) -> bool {
        [&self.phone, &self.customer_id, &self.email, &self.profile_id].iter().any(|flag| flag.is_some())
    }

    pub fn identity(&self, services: &Services) -> anyhow::Result<Identity> {
        let [phone, customer_id, email, profile_id] =
            [&self.phone, &self.customer_id, &self.email, &self.profile_id].map(|flag| flag.as_deref().unwrap_or(""));
        let identity = Identity::of_request(
            RawIdentity { phone, customer_id, email, profile_id },
            &services.privacy.tenant().region,
        );
        identity.map_err(|error| match error.field {
            "caller" => anyhow!("name the person with --phone, --customer-id, --email or --profile-id"),
            field => anyhow!("--{} {}", field.replace('_', "-"), error.cause),
        })
    }
}

#[derive(clap::Args)]
pub struct EmbeddingFlag {
    /// Recall by meaning too, with this model: a folder, or a name on the Hugging Face hub
    #[arg(long, value_name = "MODEL")]
    embedding_model: Option<String>,
}

impl EmbeddingFlag {
    pub fn apply(&self, settings: &mut Settings) {
        self.embedding_model.iter().for_each(|model| settings.embeddings = Embeddings::new(model));
    }
}
