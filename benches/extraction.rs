//! What understanding speech costs: `cargo bench --bench extraction`.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use callmem::speech::{self, Dialogue, Locale, Setting, Speaker, Utterance};

const ROUNDS: usize = 2_000;

/// The agent's questions, and answers of about 25 words.
const FRENCH: [(&str, &str); 8] = [
    (
        "Bonjour, que puis-je faire pour vous ?",
        "oui bonjour je m'appelle karim haddad et je vous appelle parce que j'ai plus internet depuis samedi dernier à la maison c'est très embêtant",
    ),
    (
        "Pouvez-vous me donner votre numéro de contrat ?",
        "attendez je l'avais noté quelque part alors c'est h comme henri b comme bernard zéro zéro quarante sept vingt neuf seize voilà",
    ),
    (
        "Sur quel numéro peut-on vous joindre ?",
        "alors le mieux c'est sur mon portable le zéro sept soixante et un quatre vingt huit zéro deux cinquante quatre je réponds toujours",
    ),
    (
        "Que voyez-vous sur la façade de la box ?",
        "il y a le voyant du milieu qui clignote en violet deux coups rapides et puis il s'arrête et ça recommence d'habitude il est blanc",
    ),
    (
        "Quelle est l'adresse du logement ?",
        "C'est au vingt-sept bis rue des Tanneurs, 37000 Tours, c'est la dernière maison avant les champs, il faut tourner juste après le calvaire.",
    ),
    (
        "Avez-vous eu des frais ?",
        "ben oui j'ai dû louer un bureau en ville pour envoyer mon travail ça m'a coûté trente sept euros cinquante pour la seule journée",
    ),
    (
        "Avez-vous essayé de la redémarrer ?",
        "évidemment que j'ai essayé mais ici on est au bout du monde et je ne suis pas complètement nul non plus en informatique vous savez",
    ),
    (
        "Quand souhaitez-vous recevoir le technicien ?",
        "le jeudi dix neuf mars à huit heures et demie du matin ce serait parfait parce qu'après je pars au travail pour la journée",
    ),
];

const ENGLISH: [(&str, &str); 4] = [
    (
        "Thanks for calling. How can I help?",
        "Hi, this is Teresa Alvarez, my power has been out since yesterday evening and I would really like to know when it is coming back.",
    ),
    (
        "What's your email address?",
        "sure let me think which one I used for this it's teresa dot alvarez seventy seven at gmail dot com that should be the one",
    ),
    (
        "Did you check the fuse box?",
        "I did and everything looks normal down there but the whole street is dark so I don't think it has anything to do with us",
    ),
    (
        "Which charge is it about?",
        "It's the $84.19 one from March 2nd, invoice number 00-39175, and I am fairly sure that I had already paid it over the counter.",
    ),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let start = Instant::now();
    speech::warm_up();
    println!("{:<44}{:>10.1?}", "warm-up", start.elapsed());
    println!("{:<44}{:>10}{:>10}", "", "median", "p99");
    for (tag, call) in [("fr-FR", &FRENCH[..]), ("en-US", &ENGLISH[..])] {
        let started_at = "2026-03-10T10:00:00+01:00[Europe/Paris]".parse()?;
        let setting = Arc::new(Setting { locale: Locale::parse(tag)?, started_at, identifiers: Arc::from([]) });
        turns(&setting, call);
        growth(&setting, call);
    }
    let record = r#"{"id":"credit_card_4421486","total":1249.90,"zip":"75011","at":1773133200,"note":"two boxes"},"#;
    let json = format!("[{}0]", record.repeat(10_000 / record.len()));
    report("mask_cards, 10 KB of JSON", (0..ROUNDS).map(|_| time(|| speech::mask_cards(&json))).collect());
    Ok(())
}

fn turns(setting: &Arc<Setting>, call: &[(&str, &str)]) {
    let (mut agent, mut caller, mut keywords) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let mut dialogue = Dialogue::new(Arc::clone(setting));
        for (index, (question, answer)) in (0..).step_by(2).zip(call) {
            // The engine keeps a copy of the state before each turn, which makes the next one copy it.
            let _before = dialogue.clone();
            agent.push(time(|| dialogue.hear(&Utterance::new(index, Speaker::Agent, question))));
            caller.push(time(|| dialogue.hear(&Utterance::new(index + 1, Speaker::Caller, answer))));
            keywords.push(time(|| speech::keywords(answer, &setting.locale)));
        }
    }
    let tag = setting.locale.tag();
    report(&format!("{tag} caller's turn, 25 words"), caller);
    report(&format!("{tag} agent's question"), agent);
    report(&format!("{tag} keywords, 25 words"), keywords);
}

/// Shows that time is linear in the length of a message: the cost of a kilobyte is the same in a long one.
fn growth(setting: &Arc<Setting>, call: &[(&str, &str)]) {
    let speech: String = call.iter().map(|(_, answer)| format!("{answer} ")).collect();
    for (name, piece) in [("speech", speech.as_str()), ("digits", "4 "), ("letters", "b ")] {
        let per_kilobyte = |kilobytes: u32| {
            let text = piece.repeat(kilobytes as usize * 1000 / piece.len());
            let hear = || Dialogue::new(Arc::clone(setting)).hear(&Utterance::new(0, Speaker::Caller, &text));
            (0..9).map(|_| time(hear)).min().unwrap_or_default().as_secs_f64() / text.len() as f64
        };
        let label = format!("{} {name}, cost of a byte at 64 KB / 4 KB", setting.locale.tag());
        println!("{label:<44}{:>10.2}", per_kilobyte(64) / per_kilobyte(4));
    }
}

fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    black_box(work());
    start.elapsed()
}

fn report(name: &str, mut samples: Vec<Duration>) {
    samples.sort();
    let at = |percent: usize| samples.get(samples.len() * percent / 100).copied().unwrap_or_default();
    println!("{name:<44}{:>10.1?}{:>10.1?}", at(50), at(99));
}
