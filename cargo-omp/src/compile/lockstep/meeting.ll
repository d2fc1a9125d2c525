; What a team's threads do where they meet. All lanes of a warp are here together, whatever each waits for.
;
; This is not Rust, because the host's optimiser would not know to keep the lanes together.
; The states are those of `State` in meeting.rs.

declare i32 @omp.thread_x()
declare i32 @omp.warp_width()
declare i64 @omp.ballot(i64, i1) convergent
declare i32 @omp.shuffle_from(i64, i32, i32) convergent
declare void @omp.sync_warp(i64) convergent
declare i32 @omp.meeting.sum_over_team(i32) convergent
declare i64 @llvm.cttz.i64(i64, i1)

; Makes each step for which all lanes of its mask wait with that mask, and updates their state and value. The last two
; arguments say what the kernel has. Gives whether there was any.
define i1 @omp.meeting.warp(ptr %state.slot, ptr %value.slot, i64 %mask, i32 %operand,
                            i1 %has_match, i1 %has_sync) alwaysinline convergent {
start:
  %state = load i32, ptr %state.slot
  %value = load i64, ptr %value.slot
  %is_in_step = icmp uge i32 %state, 5
  %partners = call i64 @alike(i1 %is_in_step, i64 %mask)
  %are_all_here = icmp eq i64 %partners, %mask
  %is_ready = and i1 %is_in_step, %are_all_here
  %ready = call i64 @omp.ballot(i64 -1, i1 %is_ready)
  %has_any = icmp ne i64 %ready, 0
  br i1 %has_any, label %step, label %end

step:
  %source = call i32 @source(i32 %state, i32 %operand)
  %word = trunc i64 %value to i32
  %shuffled.word = call i32 @omp.shuffle_from(i64 -1, i32 %word, i32 %source)
  %shuffled = zext i32 %shuffled.word to i64
  %is_vote = icmp eq i32 %state, 8
  %is_yes = icmp ne i32 %word, 0
  %vote = and i1 %is_vote, %is_yes
  %votes = call i64 @omp.ballot(i64 %mask, i1 %vote)
  %plain = select i1 %is_vote, i64 %votes, i64 %shuffled
  br i1 %has_match, label %match, label %matched

match:
  %is_match = icmp eq i32 %state, 9
  %equals = call i64 @alike(i1 %is_match, i64 %value)
  %equal_partners = and i64 %equals, %mask
  %with_match = select i1 %is_match, i64 %equal_partners, i64 %plain
  br label %matched

matched:
  %result = phi i64 [%plain, %step], [%with_match, %match]
  %value.stepped = select i1 %is_ready, i64 %result, i64 %value
  %state.stepped = select i1 %is_ready, i32 0, i32 %state
  store i64 %value.stepped, ptr %value.slot
  store i32 %state.stepped, ptr %state.slot
  br i1 %has_sync, label %sync, label %end

sync:
  call void @omp.sync_warp(i64 -1)
  br label %end

end:
  ret i1 %has_any
}

; For a warp that can do no more by itself. One sum counts who has paused, who is at a barrier, and who has failed.
; Gives whether all threads leave the kernel.
define i1 @omp.meeting.team(ptr %state.slot, ptr %value.slot) alwaysinline convergent {
  %state = load i32, ptr %state.slot
  %value = load i64, ptr %value.slot
  %has_paused = icmp eq i32 %state, 1
  %is_at_barrier = icmp eq i32 %state, 2
  %has_failed = icmp eq i32 %state, 4
  %share.1 = zext i1 %has_paused to i32
  %share.2 = select i1 %is_at_barrier, i32 2048, i32 %share.1
  %share = select i1 %has_failed, i32 4194304, i32 %share.2
  %sum = call i32 @omp.meeting.sum_over_team(i32 %share)
  %paused = and i32 %sum, 2047
  %arrived = lshr i32 %sum, 11
  %is_nobody_busy = icmp eq i32 %paused, 0
  %passes = and i1 %is_at_barrier, %is_nobody_busy
  %goes_on = or i1 %passes, %has_paused
  %arrived.wide = zext i32 %arrived to i64
  %value.passed = select i1 %passes, i64 %arrived.wide, i64 %value
  %state.passed = select i1 %goes_on, i32 0, i32 %state
  ; All leave if one has failed, or if the sum is 0 and none can go on.
  %sum.less = sub i32 %sum, 1
  %leaves = icmp uge i32 %sum.less, 4194303
  store i64 %value.passed, ptr %value.slot
  store i32 %state.passed, ptr %state.slot
  ret i1 %leaves
}

; The lane that a shuffle reads.
define internal i32 @source(i32 %state, i32 %operand) alwaysinline {
  %thread = call i32 @omp.thread_x()
  %width = call i32 @omp.warp_width()
  %lane = urem i32 %thread, %width
  %above = add i32 %lane, %operand
  %lower = sub i32 %lane, %operand
  %has_none = icmp ult i32 %lane, %operand
  %below = select i1 %has_none, i32 %lane, i32 %lower
  %is_down = icmp eq i32 %state, 5
  %is_up = icmp eq i32 %state, 6
  %other = select i1 %is_up, i32 %below, i32 %operand
  %source = select i1 %is_down, i32 %above, i32 %other
  ret i32 %source
}

; The lanes that take part and have the caller's key. It takes a turn for each key.
define internal i64 @alike(i1 %takes_part, i64 %key) alwaysinline convergent {
start:
  %low = trunc i64 %key to i32
  %high.wide = lshr i64 %key, 32
  %high = trunc i64 %high.wide to i32
  %all = call i64 @omp.ballot(i64 -1, i1 %takes_part)
  br label %next

next:
  %left = phi i64 [%all, %start], [%rest, %turn]
  %found = phi i64 [0, %start], [%found.now, %turn]
  %is_done = icmp eq i64 %left, 0
  br i1 %is_done, label %end, label %turn

turn:
  %first.wide = call i64 @llvm.cttz.i64(i64 %left, i1 true)
  %first = trunc i64 %first.wide to i32
  %its_low = call i32 @omp.shuffle_from(i64 -1, i32 %low, i32 %first)
  %its_high = call i32 @omp.shuffle_from(i64 -1, i32 %high, i32 %first)
  %has_low = icmp eq i32 %low, %its_low
  %has_high = icmp eq i32 %high, %its_high
  %has_key = and i1 %has_low, %has_high
  %is_alike = and i1 %takes_part, %has_key
  %lanes = call i64 @omp.ballot(i64 -1, i1 %is_alike)
  %found.now = select i1 %is_alike, i64 %lanes, i64 %found
  %rest = xor i64 %left, %lanes
  br label %next

end:
  ret i64 %found
}
