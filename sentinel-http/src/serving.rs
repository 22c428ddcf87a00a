//! A request's way from its decision to its response, whatever the framework.

use std::fmt;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use sentinel_core::{Queued, Turn};

use crate::{Exchange, HeaderText, Judged, QuotaHeaders, Rejection, Reply, Rescue};

/// A framework's part in [`Serving`] one request. The value holds the middleware's failure hook.
pub trait Adapter: Sized {
    /// The inner service's future.
    type Future: Future;
    /// A queued request, with the service that it will call.
    type Waiter;
    /// What it takes to answer a blocked request.
    type Refused;
    /// A response of the middleware's own, on its way.
    type Answer: Future + Unpin;
    /// The middleware's result.
    type Output;

    /// Calls the service, as the request's turn has come.
    fn call(waiter: Self::Waiter) -> Self::Future;

    /// Lets go of the service, as the request has been blocked after all.
    fn refuse(waiter: Self::Waiter) -> Self::Refused;

    /// Tells the exchange how the request has ended.
    fn judge(returned: &Returned<Self>, exchange: &mut Exchange) -> Judged;

    /// Shows the exchange the response's head, through [`Exchange::see_head`].
    fn show(returned: &Returned<Self>, exchange: &mut Exchange);

    /// Answers with the reply of the policy's fallback, else by a hook, else in the default way,
    /// or lets the service's own result go on.
    fn answer(
        &mut self,
        setback: Setback<Self>,
        rescued: Option<Reply>,
    ) -> ControlFlow<Self::Answer, Returned<Self>>;

    /// Passes the service's result on, with a body that keeps the exchange until it ends.
    fn deliver(returned: Returned<Self>, exchange: Option<Exchange>) -> Self::Output;

    /// Passes an answer on.
    fn deliver_own(answered: <Self::Answer as Future>::Output) -> Self::Output;

    /// Adds a header to the response, if there is one.
    fn append(output: &mut Self::Output, name: &'static str, value: HeaderText);
}

/// The result of an adapter's inner service.
pub type Returned<A> = <<A as Adapter>::Future as Future>::Output;

/// What has become of a request that may need more than to be passed on.
#[expect(missing_debug_implementations, reason = "requests and responses need not be `Debug`")]
pub enum Setback<A: Adapter> {
    /// A rule has blocked it.
    Refused(Rejection, A::Refused),
    /// The service has returned.
    Ended(Returned<A>, Judged),
    /// Its handler has been dropped. This is the default response to that.
    TimedOut(Reply),
}

pin_project! {
    /// A middleware's future. It owns the request's slot, so dropping it frees that.
    pub struct Serving<A: Adapter> {
        #[pin]
        state: State<A>,
        exchange: Option<Exchange>,
        quota: QuotaHeaders,
        adapter: A,
    }
}

pin_project! {
    // The rare states are boxed, so that a request that just runs carries no room for them.
    #[project = StateProjection]
    enum State<A: Adapter> {
        Waiting { turn: Pin<Box<Turn>>, waiter: Option<Box<A::Waiter>> },
        Running { #[pin] future: A::Future },
        Settling { rescue: Option<Rescue>, setback: Option<Box<Setback<A>>> },
        Answering { answer: A::Answer },
    }
}

impl<A: Adapter> Serving<A> {
    /// For a request that has passed, and whose service has been called.
    #[inline]
    pub fn running(adapter: A, quota: QuotaHeaders, exchange: Exchange, future: A::Future) -> Self {
        Self { state: State::Running { future }, exchange: Some(exchange), quota, adapter }
    }

    /// For a request that has a place in a queue.
    pub fn waiting(
        adapter: A,
        quota: QuotaHeaders,
        exchange: Exchange,
        queued: Queued,
        waiter: A::Waiter,
    ) -> Self {
        let (turn, waiter) = (Box::pin(queued.into_future()), Some(waiter.into()));
        Self { state: State::Waiting { turn, waiter }, exchange: Some(exchange), quota, adapter }
    }

    /// For a request that has been blocked.
    pub fn refused(
        adapter: A,
        quota: QuotaHeaders,
        rejection: Rejection,
        rescue: Option<Rescue>,
        refused: A::Refused,
    ) -> Self {
        let setback = Some(Setback::Refused(rejection, refused).into());
        Self { state: State::Settling { rescue, setback }, exchange: None, quota, adapter }
    }

    #[cold]
    fn time_out(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<A::Output> {
        let exchange = self.as_mut().project().exchange.as_mut();
        let reply = exchange.expect("a running request has its exchange").time_out();
        self.settle(Setback::TimedOut(reply), None, cx)
    }

    /// Tries the policy's fallbacks, unless that has been done, and then the adapter's answers.
    #[inline(never)]
    fn settle(
        mut self: Pin<&mut Self>,
        setback: Setback<A>,
        rescued: Option<Reply>,
        cx: &mut Context<'_>,
    ) -> Poll<A::Output> {
        let mut this = self.as_mut().project();
        this.state.set(match this.exchange.as_mut().and_then(Exchange::rescue) {
            rescue @ Some(_) => State::Settling { rescue, setback: Some(setback.into()) },
            None => match this.adapter.answer(setback, rescued) {
                ControlFlow::Break(answer) => State::Answering { answer },
                ControlFlow::Continue(returned) => {
                    this.exchange.iter_mut().for_each(|exchange| A::show(&returned, exchange));
                    return finish::<A>(A::deliver(returned, this.exchange.take()), this.quota);
                }
            },
        });
        // The slot is not kept for as long as a stand-in takes.
        *this.exchange = None;
        self.poll_otherwise(cx)
    }

    /// Every state but the running one, apart so that it costs that one nothing.
    #[inline(never)]
    fn poll_otherwise(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<A::Output> {
        let mut this = self.as_mut().project();
        match (this.state.as_mut().project(), &mut *this.exchange) {
            (StateProjection::Waiting { turn, waiter }, Some(exchange)) => {
                let turn = ready!(turn.as_mut().poll(cx));
                let waiter = *waiter.take().expect("polled after a panic");
                if let Err(blocked) = turn.map(|entry| exchange.start(entry)) {
                    let setback = Setback::Refused(exchange.reject(blocked), A::refuse(waiter));
                    return self.settle(setback, None, cx);
                }
                let running = exchange.running();
                this.state.set(State::Running { future: A::call(waiter) });
                drop(running);
                self.poll(cx)
            }
            (StateProjection::Settling { rescue, setback }, _) => {
                let rescued =
                    ready!(rescue.as_mut().map_or(None.into(), |it| it.as_mut().poll(cx)));
                let setback = *setback.take().expect("polled after completion");
                self.settle(setback, rescued, cx)
            }
            (StateProjection::Answering { answer }, _) => {
                finish::<A>(A::deliver_own(ready!(Pin::new(answer).poll(cx))), this.quota)
            }
            _ => panic!("polled after completion"),
        }
    }
}

impl<A: Adapter> Future for Serving<A> {
    type Output = A::Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<A::Output> {
        let mut this = self.as_mut().project();
        let (StateProjection::Running { future }, Some(exchange)) =
            (this.state.as_mut().project(), &mut *this.exchange)
        else {
            return self.poll_otherwise(cx);
        };
        let Poll::Ready(returned) = exchange.poll(|| future.poll(cx)) else {
            ready!(exchange.poll_deadline(cx));
            return self.time_out(cx);
        };
        match A::judge(&returned, exchange) {
            Judged::Fine if exchange.is_plain() && this.quota.is_empty() => {
                Poll::Ready(A::deliver(returned, this.exchange.take()))
            }
            judged => self.settle(Setback::Ended(returned, judged), None, cx),
        }
    }
}

fn finish<A: Adapter>(mut output: A::Output, quota: &mut QuotaHeaders) -> Poll<A::Output> {
    quota.drain(|name, value| A::append(&mut output, name, value));
    Poll::Ready(output)
}

impl<A: Adapter> fmt::Debug for Serving<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serving").field("exchange", &self.exchange).finish_non_exhaustive()
    }
}
