//! An autorelease pool. Without one, the temporary objects of Apple's frameworks stay until their
//! thread ends.

use std::ffi::c_void;

#[link(name = "objc")]
unsafe extern "C" {
    fn objc_autoreleasePoolPush() -> *mut c_void;
    fn objc_autoreleasePoolPop(pool: *mut c_void);
}

/// Dropping it frees what was autoreleased on this thread since it was opened.
pub struct AutoreleasePool(*mut c_void);

impl AutoreleasePool {
    pub fn open() -> Self {
        // SAFETY: takes no arguments.
        Self(unsafe { objc_autoreleasePoolPush() })
    }
}

impl Drop for AutoreleasePool {
    fn drop(&mut self) {
        // SAFETY: a pool cannot leave its thread, which has one at a time. What outlives a job is
        // retained.
        unsafe { objc_autoreleasePoolPop(self.0) };
    }
}
