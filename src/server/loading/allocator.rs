//! The server's allocator, so that `INFO memory` and `maxmemory` count the schedule.

use std::alloc::{GlobalAlloc, Layout, System};

use redis_module::alloc::RedisAlloc;

/// On some C libraries the server puts an 8-byte size before each block.
const SERVER_ALIGNMENT: usize = 8;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: both allocators are sound for the layouts that they get, and a block's layout sends it
// back to the one that made it.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe {
            if layout.align() <= SERVER_ALIGNMENT {
                RedisAlloc.alloc(layout)
            } else {
                System.alloc(layout)
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe {
            if layout.align() <= SERVER_ALIGNMENT {
                RedisAlloc.dealloc(block, layout)
            } else {
                System.dealloc(block, layout)
            }
        }
    }
}
