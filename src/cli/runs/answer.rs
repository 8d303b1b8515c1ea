//! `plumb approve` and `plumb reject`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use super::{key_passphrase, runs};
use crate::automation::{Attachment, Followed, SigningKey};
use crate::blocking;
use crate::cli::confirmation::Confirmation;
use crate::cli::context::Context;
use crate::cli::output;
use crate::cli::report::{self, Listing};
use crate::model::{
    Answer, Approval, ApprovalRequest, Error, ErrorKind, Event, NotApplied, Result, RunState,
    RunStatus, Step, StepKey,
};

/// How long the run is given to say what it makes of an answer.
const RECEIPT: Duration = Duration::from_secs(15);

#[derive(Args)]
struct AnswerArgs {
    /// Its ID, or the end of that
    run: String,
    /// The SSH key to sign with [default: an approver's in ssh-agent or ~/.ssh]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Answer only the request with this digest, and not a later one of the run
    #[arg(long)]
    digest: Option<String>,
}

#[derive(Args)]
pub(in crate::cli) struct ApproveArgs {
    #[command(flatten)]
    answer: AnswerArgs,
    /// Approve without a question
    #[arg(short, long)]
    yes: bool,
    /// Leave out this step and what needs it, or this whole stack of an estate
    #[arg(long, value_name = "URN")]
    skip: Vec<String>,
}

#[derive(Args)]
pub(in crate::cli) struct RejectArgs {
    #[command(flatten)]
    answer: AnswerArgs,
    /// Why, for whoever started the run
    #[arg(short, long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    message: String,
}

impl ApproveArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let all = Waiting::open_all(context, &self.answer).await?;
        let skips = steps_named(&all, &self.skip)?;
        for (waiting, skipped) in all.iter().zip(&skips) {
            waiting.print(skipped, context)?;
        }
        let names: Vec<_> = all.iter().map(Waiting::name).collect();
        let stacks = all.iter().map(|waiting| waiting.attachment.stack());
        let mut with_skips = all.iter().zip(&skips);
        let is_endangered = with_skips.any(|(it, skipped)| it.endangers_production(skipped));
        let question =
            Confirmation::about(stacks, &format!("Approve this for {}?", names.join(", ")))
                .by_name_if_production(is_endangered, all[0].attachment.stack().name());
        context.confirm_afresh(self.yes, question).await?;
        let answers = skips.into_iter().map(|skipped| Answer::Approve { skipped });
        answer(all.into_iter().zip(answers).collect(), self.answer.key, context).await
    }
}

impl RejectArgs {
    /// To reject one stack of an estate is to reject them all.
    pub async fn run(self, context: &Context) -> Result<()> {
        let first = Waiting::open_all(context, &self.answer).await?.swap_remove(0);
        answer(vec![(first, Answer::Reject { message: self.message })], self.answer.key, context)
            .await
    }
}

/// For each run, the steps to skip. A URN stands for its old copies too. So does a name, if only one
/// resource has it, and a stack's name for all of its steps.
fn steps_named(all: &[Waiting], names: &[String]) -> Result<Vec<BTreeSet<StepKey>>> {
    let mut skips = vec![BTreeSet::new(); all.len()];
    for name in names {
        if let Some(place) = all.iter().position(|waiting| waiting.is_called(name)) {
            skips[place].extend(all[place].offered().iter().map(|step| step.key.clone()));
            continue;
        }
        let mut named = Vec::new();
        for (place, waiting) in all.iter().enumerate() {
            let is_named =
                |step: &&Arc<Step>| step.urn().as_str() == name || step.urn().name() == name;
            named.extend(
                waiting.offered().into_iter().filter(is_named).map(|step| (place, &step.key)),
            );
        }
        let refuse = |problem| {
            Err(Error::new(ErrorKind::Usage, problem).with_hint("give --skip a step's URN"))
        };
        match named[..] {
            [] => return refuse(format!("no step for {name} is up for approval")),
            [(_, first), ..] if named.iter().any(|(_, key)| key.urn != first.urn) => {
                return refuse(format!("several resources are called {name}"));
            }
            _ => {}
        }
        for (place, key) in named {
            skips[place].insert(key.clone());
        }
    }
    Ok(skips)
}

/// There is at least one answer, and one key signs them all.
async fn answer(
    answers: Vec<(Waiting, Answer)>,
    key: Option<PathBuf>,
    context: &Context,
) -> Result<()> {
    let passphrase = key_passphrase(context.is_interactive());
    let signers = answers[0].0.run.signers_to_try();
    let key = blocking::run(move || match (key, signers) {
        (Some(path), _) => SigningKey::read(&path, passphrase).map(Some),
        (None, Some(signers)) => SigningKey::find(&signers, passphrase).map(Some),
        (None, None) => Ok(None),
    });
    let key = key.await?;
    let is_one = answers.len() == 1;
    let mut sent = Vec::new();
    for (waiting, answer) in answers {
        sent.push((
            waiting.attachment.answer(&waiting.request, answer, key.clone()).await?,
            waiting,
        ));
    }
    for (id, mut waiting) in sent {
        let stack = if is_one { String::new() } else { format!("{}: ", waiting.name()) };
        match tokio::time::timeout(RECEIPT, waiting.receipt(&id)).await {
            Ok(receipt) => output::line(format_args!("{stack}{}", receipt?))?,
            Err(_) => output::warn(format_args!(
                "{stack}the answer is in the backend, but the run has not read it yet"
            )),
        }
    }
    Ok(())
}

/// A run that has been read up to its open request.
struct Waiting {
    attachment: Attachment,
    request: ApprovalRequest,
    /// The preview if the request is for its plan, and otherwise the run itself.
    run: RunState,
}

impl Waiting {
    /// One for each stack on which the run waits, and at least one.
    async fn open_all(context: &Context, args: &AnswerArgs) -> Result<Vec<Self>> {
        let runs = runs(context).await?;
        runs.check_answerable()?;
        let attachments = runs.attach_all(Some(&args.run)).await?;
        let stacks = attachments[0].info().estate.iter();
        let elsewhere: Vec<_> =
            stacks.filter(|it| !attachments.iter().any(|one| one.info().stack == **it)).collect();
        for stack in elsewhere {
            output::warn(format_args!(
                "the run also waits for {stack}, which is not in this backend"
            ));
        }
        let mut all = Vec::new();
        let mut refusal = None;
        for attachment in attachments {
            match Self::open(attachment, args).await? {
                Ok(waiting) => all.push(waiting),
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
        match refusal {
            Some(refusal) if all.is_empty() => Err(refusal),
            _ => Ok(all),
        }
    }

    /// The inner error says why there is nothing to answer.
    async fn open(mut attachment: Attachment, args: &AnswerArgs) -> Result<Result<Self>> {
        let mut run = RunState::default();
        let status = loop {
            match attachment.next().await? {
                Followed::Record(record) => {
                    if matches!(record.event, Event::Approved(_)) {
                        run = RunState::default();
                    }
                    run.apply(&record);
                }
                Followed::CaughtUp => break RunStatus::Running,
                Followed::Ended(status) => break status,
            }
        };
        let Some(request) = run.request.clone().filter(|_| status.is_under_way()) else {
            let id = &attachment.info().id;
            return Ok(Err(Error::other(format!(
                "the run {id} is not waiting for approval: its status is {status}"
            ))));
        };
        if args.digest.as_ref().is_some_and(|digest| *digest != request.digest) {
            return Ok(Err(Error::other(
                "the run is waiting for something else than that digest names",
            )));
        }
        Ok(Ok(Self { attachment, request, run }))
    }

    fn name(&self) -> String {
        let stack = &self.attachment.info().stack;
        format!("{}/{}", stack.project, stack.stack)
    }

    fn is_called(&self, name: &str) -> bool {
        name == self.name() || name == self.attachment.info().stack.to_string()
    }

    fn offered(&self) -> Vec<&Arc<Step>> {
        if self.request.is_for_plan() {
            return self.run.plan.steps().filter(|step| step.is_change()).collect();
        }
        self.request.held.iter().filter_map(|key| Some(&self.run.step(key)?.step)).collect()
    }

    /// A skip in a plan takes other steps along, and makes some milder.
    fn steps_without(&self, skipped: &BTreeSet<StepKey>) -> Vec<Step> {
        let left_out = |step: &Step, why: Option<&NotApplied>| Step {
            not_applied: why.or(step.not_applied.as_ref()).cloned(),
            ..step.clone()
        };
        if self.request.is_for_plan() {
            let approval = Approval::new(self.run.plan.clone(), skipped);
            let steps = approval.plan().steps();
            return steps.map(|step| left_out(step, approval.left_out(&step.key))).collect();
        }
        let why = |step: &Step| skipped.get(&step.key).map(|_| &NotApplied::Skipped);
        self.offered().into_iter().map(|step| left_out(step, why(step))).collect()
    }

    fn endangers_production(&self, skipped: &BTreeSet<StepKey>) -> bool {
        let approved = self.run.approval.as_deref().map(Approval::plan);
        let is_production =
            self.run.plan.is_production || approved.is_some_and(|it| it.is_production);
        is_production && self.steps_without(skipped).iter().any(Step::is_dangerous)
    }

    /// All that the answer would approve, as it would run.
    fn print(&self, skipped: &BTreeSet<StepKey>, context: &Context) -> Result<()> {
        let info = self.attachment.info();
        let noun = info.operation.noun();
        output::line(format_args!("The {noun} of {}, for {}\n", info.stack, info.who()))?;
        let steps = self.steps_without(skipped);
        let listing = Listing { diff: true, ..Listing::new(context.styling()) };
        let shown: Vec<_> = steps.iter().filter(|step| listing.shows(step)).collect();
        output::raw(format!("{}\n", listing.table(&shown, &self.run.plan)).as_bytes())?;
        report::print_cautions(&self.run, &self.request, &listing)?;
        for earlier in self.run.present_answers() {
            output::line(report::answer(earlier, &self.request))?;
        }
        Ok(())
    }

    async fn receipt(&mut self, id: &str) -> Result<String> {
        loop {
            let record = match self.attachment.next().await? {
                Followed::Record(record) => record,
                Followed::CaughtUp => continue,
                Followed::Ended(_) => break,
            };
            self.run.apply(&record);
            match record.event {
                Event::Answered(counted) if counted.id == id => {
                    let mut receipt = report::answer(&counted, &self.request);
                    let has_rival =
                        self.run.present_answers().any(|it| it.answer != counted.answer);
                    if has_rival && counted.count < self.request.needed {
                        receipt += "\nApprovals add up only if they skip the same steps.";
                    }
                    return Ok(receipt);
                }
                Event::AnswerIgnored { id: ignored, why } if ignored == id => {
                    return Err(Error::other(format!("the run ignores this answer: {why}")));
                }
                _ if self.run.request.is_none() => break,
                _ => {}
            }
        }
        Err(Error::other("the run had stopped waiting before it read this answer"))
    }
}
