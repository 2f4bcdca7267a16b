//! `callmem profile import`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use callmem::config;
use callmem::profile::{Identity, ImportColumn, ProfileUpdate, UnreadableLine, read_customers};
use callmem::service::{ProfileService, ProfileWrite};

use super::input::read_text;
use super::output::escape_controls;

/// How many customers are written between two reports of progress.
const PROGRESS_STEP: usize = 2000;

#[derive(clap::Args)]
pub struct Import {
    /// A CSV file with a header and one customer a line, or - for standard input
    file: PathBuf,
    /// Say what a column holds, as in 'Formule=attribute' or 'Police=identifier:policy'. Unknown columns are ignored
    #[arg(long, value_name = "HEADING=WHAT", value_parser = column)]
    column: Vec<(String, ImportColumn)>,
    /// Show what would be written, and write nothing
    #[arg(long, visible_alias = "validate-only")]
    dry_run: bool,
    /// The agent whose kinds of fact may be written, and whose retention new profiles take
    #[arg(long, value_name = "NAME", default_value = config::DEFAULT)]
    agent: String,
}

impl Import {
    pub async fn run(self, profiles: &ProfileService) -> anyhow::Result<()> {
        let customers = read_customers(&read_text(&self.file)?, &profiles.tenant().region, &self.column)
            .map_err(|cause| anyhow!("nothing was imported from {}: {cause}", self.file.display()))?;
        // Write errors are ignored, so that a closed pipe (as with `head`) does not stop the import halfway.
        let print = |line: String| drop(writeln!(std::io::stdout(), "{}", escape_controls(&line)));
        for (heading, column) in customers.columns.iter().filter(|(heading, _)| !heading.is_empty()) {
            print(format!("column {heading}: {column}"));
        }

        let write = |(_, update): &(u64, ProfileUpdate)| {
            let target = Identity { customer_id: update.customer_id.clone(), ..Identity::default() };
            Ok(ProfileWrite {
                target,
                update: update.clone(),
                etag: None,
                allow_missing: true,
                agent: self.agent.clone(),
            })
        };
        let mut faults = customers.faults;
        let (mut created, mut updated, mut unchanged, mut done) = (0, 0, 0, 0);
        for rows in customers.rows.chunks(PROGRESS_STEP) {
            let results = profiles.update_profiles(&rows.iter().map(write).collect::<Vec<_>>(), self.dry_run).await?;
            for ((line, _), result) in rows.iter().zip(results) {
                match result {
                    Ok(one) if one.upserted.created => created += 1,
                    Ok(one) if one.changed => updated += 1,
                    Ok(_) => unchanged += 1,
                    Err(error @ callmem::service::Error::UnknownAgent { .. }) => return Err(error.into()),
                    Err(error) => faults.push(UnreadableLine { line: *line, cause: format!("not imported: {error}") }),
                }
            }
            done += rows.len();
            if done < customers.rows.len() {
                eprintln!("callmem: {done} of {} customers", customers.rows.len());
            }
        }
        faults.sort_by_key(|fault| fault.line);
        faults.iter().for_each(|fault| print(fault.to_string()));
        let heading = if self.dry_run { "Dry run, so nothing was written" } else { "Imported" };
        print(format!("{heading}: {created} created, {updated} updated, {unchanged} unchanged"));
        faults.dedup_by_key(|fault| fault.line);
        ensure!(faults.is_empty(), "lines with a problem: {}", faults.len());
        Ok(())
    }
}

fn column(text: &str) -> Result<(String, ImportColumn), &'static str> {
    let (heading, what) = text.rsplit_once('=').ok_or("expected HEADING=WHAT")?;
    Ok((heading.trim().to_owned(), what.parse()?))
}
