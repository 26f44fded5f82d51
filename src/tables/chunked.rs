//! A vector in fixed-size chunks. Growing never copies more than one chunk, where a `Vec` of a
//! million entries would stall the server, and shrinking gives memory back.

use std::ops::{Index, IndexMut};

const CHUNK: usize = 1024;

pub struct Chunked<T> {
    chunks: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for Chunked<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), len: 0 }
    }
}

impl<T> Chunked<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, item: T) {
        match self.chunks.get_mut(self.len / CHUNK) {
            Some(chunk) => chunk.push(item),
            None => self.chunks.push(vec![item]),
        }
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        self.chunks.truncate(self.len / CHUNK + 1);
        self.chunks.last_mut()?.pop()
    }
}

impl<T> Index<usize> for Chunked<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.chunks[index / CHUNK][index % CHUNK]
    }
}

impl<T> IndexMut<usize> for Chunked<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.chunks[index / CHUNK][index % CHUNK]
    }
}
