//! Boxes that go back to their thread instead of to the allocator.
//!
//! They keep entries and blocks a few words long. A box also keeps its contents, so an `Arc` that
//! the next user would put there anyway costs no atomic operation. Only `sentinel-http` is meant
//! to use this from outside.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::LocalKey;

/// Enough for the swings in the number of calls that one thread has in flight.
const MOST_SPARES: usize = 256;

/// A thread's boxes of one type.
pub type Spares<T> = RefCell<Vec<Box<T>>>;

/// A type whose boxes are reused.
pub trait Recycle: Default + 'static {
    /// Where they wait.
    fn spares() -> &'static LocalKey<Spares<Self>>;

    /// Lets go of what should not be kept alive. One spare per thread is let off.
    fn shed(&mut self) {}
}

/// The body of [`Recycle::spares`].
#[doc(hidden)]
#[macro_export]
macro_rules! __spares {
    ($type:ty) => {
        #[inline]
        fn spares() -> &'static std::thread::LocalKey<$crate::recycled::Spares<Self>> {
            thread_local! {
                static SPARES: $crate::recycled::Spares<$type> =
                    const { std::cell::RefCell::new(Vec::new()) };
            }
            &SPARES
        }
    };
}
pub use __spares as spares;

/// Such a box, or none.
#[derive(Debug, Default)]
pub struct Recycled<T: Recycle>(Option<Box<T>>);

impl<T: Recycle> Recycled<T> {
    pub(crate) const NONE: Self = Self(None);

    /// The contents, if there is a box.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.as_deref()
    }

    /// The same, for changing.
    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.0.as_deref_mut()
    }

    /// The contents, which for a box that was not here yet are as its last user left them.
    #[inline]
    pub fn fill(&mut self) -> &mut T {
        self.0.get_or_insert_with(|| {
            let spare = T::spares().try_with(|spares| spares.borrow_mut().pop());
            spare.ok().flatten().unwrap_or_else(allocate)
        })
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Self {
        Self(self.0.take())
    }
}

#[cold]
fn allocate<T: Default>() -> Box<T> {
    Box::default()
}

impl<T: Recycle> Drop for Recycled<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(spent) = self.0.take() {
            give_back(spent);
        }
    }
}

#[inline(never)]
fn give_back<T: Recycle>(mut spent: Box<T>) {
    // A thread that is shutting down simply frees it.
    let _ = T::spares().try_with(move |spares| {
        let mut list = spares.borrow_mut();
        if list.is_empty() {
            return list.push(spent);
        }
        drop(list);
        spent.shed();
        if spares.borrow().len() < MOST_SPARES {
            spares.borrow_mut().push(spent);
        }
    });
}

/// Points `slot` at `value`, touching no reference count if it does so already.
#[inline]
pub fn repoint<T>(slot: &mut Option<Arc<T>>, value: &Arc<T>) {
    if !slot.as_ref().is_some_and(|old| Arc::ptr_eq(old, value)) {
        *slot = Some(value.clone());
    }
}
