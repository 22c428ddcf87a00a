//! The `sentinel` command: arguments in, text out.

mod console;
mod keygen;
mod serving;
mod token_server;

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sentinel_cli::{Diagnostic, Input, RuleFile, Simulator, Trace};
use sentinel_core::rules::{Format, JavaKind, Syntax, json_schema};

/// Checks, converts and simulates flow-control rules: policy files and Java Sentinel's JSON.
#[derive(Parser)]
#[command(name = "sentinel", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "A FILE of `-` is standard input.\n\
    The exit status is 1 for bad rules or input and 2 for bad usage.";

#[derive(Subcommand)]
enum Command {
    /// Validate rule files, and find rules that conflict or can never act
    Check(Check),
    /// Print a rule file as a policy or as Java Sentinel's JSON
    Convert(Convert),
    /// Replay recorded calls under the rules, on a fake clock
    Simulate(Simulate),
    /// Watch apps, and edit, roll out and roll back their rules, in a browser
    Console(console::Console),
    /// Print the JSON Schema of policies, for editors
    Schema,
    /// Make an API key, and the hash of it that an access document holds
    Keygen(keygen::Keygen),
    /// Count cluster limits for the nodes that connect
    TokenServer(Box<token_server::TokenServer>),
}

#[derive(Args)]
struct Check {
    /// The rule files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<Input>,
    /// The files are access documents, not rules
    #[arg(long)]
    access: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    syntax: SyntaxArgs,
}

#[derive(Args)]
struct Convert {
    /// The rule file
    file: Input,
    /// The spelling to print
    #[arg(long, ignore_case = true)]
    to: Spelling,
    /// With `--to java`, print one type of rule as the bare array that a Java data source reads
    #[arg(long, value_name = "TYPE")]
    only: Option<JavaKind>,
    #[command(flatten)]
    syntax: SyntaxArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Spelling {
    Policy,
    Java,
}

#[derive(Args)]
struct Simulate {
    /// A rule file; several apply together
    #[arg(long, required = true, value_name = "FILE")]
    rules: Vec<Input>,
    /// The calls in time order, one a line: {"t": 1700000000000, "resource": "/hello"}
    #[arg(long, value_name = "FILE")]
    trace: Input,
    /// Print a line for each call instead of a summary
    #[arg(long)]
    decisions: bool,
    #[command(flatten)]
    syntax: SyntaxArgs,
}

#[derive(Args)]
struct SyntaxArgs {
    /// What a bare Java array holds: flow, degrade, default-degrade, param-flow, system,
    /// authority, gw-flow or gw-api-group
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<JavaKind>,
    /// yaml, json or toml, for rules whose file name does not say
    #[arg(long)]
    format: Option<Format>,
}

impl SyntaxArgs {
    fn read(&self, input: &Input) -> Result<RuleFile, Diagnostic> {
        RuleFile::read(input, Syntax { format: self.format, kind: self.kind })
    }
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Input(#[from] Diagnostic),
    #[error("error: cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("error: {0}")]
    Other(Box<dyn std::error::Error>),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Check(check) => return check.run(),
        Command::Console(console) => console.run().map_err(Failure::Other),
        Command::Keygen(keygen) => keygen.run(),
        Command::Convert(convert) => convert.run(),
        Command::Simulate(simulate) => simulate.run(),
        Command::Schema => io::stdout().write_all(json_schema().as_bytes()).map_err(Into::into),
        Command::TokenServer(server) => server.run().map_err(Failure::Other),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has seen enough.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(failure) => {
            report([failure]);
            ExitCode::FAILURE
        }
    }
}

fn report(diagnostics: impl IntoIterator<Item = impl Display>) {
    let mut stderr = BufWriter::new(io::stderr());
    // There is nowhere left to report a failure to report.
    _ = diagnostics.into_iter().try_for_each(|diagnostic| writeln!(stderr, "{diagnostic}"));
}

fn refuse_usage_if(is_bad: bool, message: &str) {
    if is_bad {
        Cli::command().error(ErrorKind::ArgumentConflict, message).exit();
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Check {
    fn run(&self) -> ExitCode {
        let failures = self.files.iter().filter(|input| !self.passes(input)).count();
        ExitCode::from(u8::from(failures > 0))
    }

    fn passes(&self, input: &Input) -> bool {
        if self.access {
            let checked = sentinel_cli::check_access(input, self.syntax.format);
            let say_so = |entries| {
                _ = writeln!(io::stdout(), "{}: ok, {}", input.name(), counted(entries, "item"));
            };
            return checked.map(say_so).map_err(|error| report([error])).is_ok();
        }
        let Ok(file) = self.syntax.read(input).map_err(|error| report([error])) else {
            return false;
        };
        let warnings = file.check();
        report(&warnings);
        let passes = warnings.is_empty() || !self.strict;
        let mut verdict = Vec::from([if passes { "ok" } else { "failed" }.to_owned()]);
        verdict.push(counted(file.rules().len(), "rule"));
        verdict.extend((!warnings.is_empty()).then(|| counted(warnings.len(), "warning")));
        // The exit status tells the result even if nobody reads this.
        _ = writeln!(io::stdout(), "{}: {}", input.name(), verdict.join(", "));
        passes
    }
}

impl Convert {
    fn run(&self) -> Result<(), Failure> {
        refuse_usage_if(self.only.is_some() && self.to != Spelling::Java, "--only needs --to java");
        let file = self.syntax.read(&self.file)?;
        report(file.warnings());
        let text = match self.to {
            Spelling::Policy => file.rules().to_yaml(),
            Spelling::Java => {
                let (bundle, notes) = file.to_java()?;
                report(notes);
                self.only.map_or_else(|| bundle.json(), |kind| bundle.array(kind)) + "\n"
            }
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}

impl Simulate {
    fn run(&self) -> Result<(), Failure> {
        let from_stdin = self.rules.iter().chain([&self.trace]).filter(|it| it.is_stdin()).count();
        refuse_usage_if(from_stdin > 1, "only one file can be standard input");
        let files = self.rules.iter().map(|input| self.syntax.read(input));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        report(files.iter().flat_map(RuleFile::warnings));
        let mut simulator = Simulator::new(files.into_iter().map(RuleFile::into_source));

        let (reader, length) = self.trace.open()?;
        let mut trace = Trace::new(self.progress(length).wrap_read(reader));
        let mut out = BufWriter::new(io::stdout().lock());
        while let Some(decision) = simulator
            .step(&mut trace)
            .map_err(|error| self.trace.error(Some(error.line()), &error))?
        {
            if self.decisions {
                writeln!(out, "{decision}")?;
            }
            if trace.is_drained() {
                out.flush()?;
            }
        }
        drop(trace);
        if !self.decisions {
            write!(out, "{}", simulator.finish())?;
        }
        Ok(out.flush()?)
    }

    /// Shows only on a terminal, and not where decisions are printed or calls are typed.
    fn progress(&self, length: Option<u64>) -> ProgressBar {
        let is_typed = self.trace.is_stdin() && io::stdin().is_terminal();
        let (bar, template) = match length {
            _ if is_typed || (self.decisions && io::stdout().is_terminal()) => {
                return ProgressBar::hidden();
            }
            Some(length) => (ProgressBar::new(length), "{wide_bar} {percent}%, {eta} left"),
            None => (ProgressBar::no_length(), "{spinner} {bytes} read"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are well-formed");
        bar.with_style(style).with_finish(ProgressFinish::AndClear)
    }
}
