// Each kernel writes one word for each thread.

norm.entry @masked "(mask: i64[1], votes: i1[T]) -> (words: i64[T])" requires ["T == 64"] {
  norm.launch @masked_votes grid ["1"] arguments ["mask", "votes", "words"]
}

norm.kernel @masked_votes(%masks: !norm.ptr<i64>, %votes: !norm.ptr<i1>, %words: !norm.ptr<i64>)
    threads 64 {
  %first = arith.constant 0 : i32
  %thread = norm.thread_id : i32
  %mask = norm.load %masks[%first] : i32 -> i64
  %vote = norm.load %votes[%thread] : i32 -> i1
  %word = norm.vote_ballot_sync %mask, %vote : i1 -> i64
  norm.store %word, %words[%thread] : i64, i32
}

// The lanes that the mask names beyond the block's 6 threads do not exist.
norm.entry @partial_warp "(votes: i1[6]) -> (words: i64[6])" {
  norm.launch @six_votes grid ["1"] arguments ["votes", "words"]
}

norm.kernel @six_votes(%votes: !norm.ptr<i1>, %words: !norm.ptr<i64>) threads 6 {
  %all = arith.constant -1 : i64
  %thread = norm.thread_id : i32
  %vote = norm.load %votes[%thread] : i32 -> i1
  %word = norm.vote_ballot_sync %all, %vote : i1 -> i64
  norm.store %word, %words[%thread] : i64, i32
}

// Odd and even lanes vote apart, with `odd` as the odd ones' mask.
norm.entry @divergent "(votes: i1[8], odd: i64) -> (words: i64[8])" {
  norm.launch @votes_apart grid ["1"] arguments ["votes", "odd", "words"]
}

norm.kernel @votes_apart(%votes: !norm.ptr<i1>, %odd: i64, %words: !norm.ptr<i64>) threads 8 {
  %even = arith.constant 0x55 : i64
  %thread = norm.thread_id : i32
  %is_odd = arith.trunci %thread : i32 to i1
  %vote = norm.load %votes[%thread] : i32 -> i1
  %word = scf.if %is_odd -> i64 {
    %theirs = norm.vote_ballot_sync %odd, %vote : i1 -> i64
    scf.yield %theirs : i64
  } else {
    %theirs = norm.vote_ballot_sync %even, %vote : i1 -> i64
    scf.yield %theirs : i64
  }
  norm.store %word, %words[%thread] : i64, i32
}

#pairs = #norm.layout<elements = [2], threads = [4], order = [0]>

// A thread votes the OR of its four elements.
norm.entry @tile "(votes: i1[16]) -> (words: i64[16])" {
  norm.launch @tile_votes grid ["1"] arguments ["votes", "words"]
}

norm.kernel @tile_votes(%votes: !norm.ptr<i1>, %words: !norm.ptr<i64>) threads 4 {
  %all = arith.constant -1 : i64
  %i = norm.iota 0 : tensor<16xi32, #pairs>
  %p = norm.load %votes[%i] contiguity 2 : tensor<16xi32, #pairs> -> tensor<16xi1, #pairs>
  %w = norm.vote_ballot_sync %all, %p : tensor<16xi1, #pairs> -> tensor<16xi64, #pairs>
  norm.store %w, %words[%i] : tensor<16xi64, #pairs>, tensor<16xi32, #pairs>
}
