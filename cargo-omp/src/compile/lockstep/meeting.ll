; What a team's threads do where they meet. All of them are here together, whatever each waits for.
;
; This is not Rust, because the host's optimiser would not know to keep them together.
; The states are those of `State` in meeting.rs.

; Without this, its words would be aligned to 4 bytes.
target datalayout = "i64:64"

declare i32 @omp.thread_x()
declare i32 @omp.thread_y()
declare i32 @omp.thread_z()
declare i32 @omp.threads_x()
declare i32 @omp.threads_y()
declare i32 @omp.warp_width()
declare void @omp.barrier() convergent
declare i32 @omp.meeting.sum_over_team(i32) convergent
declare i64 @llvm.cttz.i64(i64, i1)

; Each thread's mask and value. The mask is 0 unless it waits for its warp, or has all other lanes if it has ended.
@omp_masks = internal addrspace(3) global [1024 x i64] undef, align 8
@omp_offers = internal addrspace(3) global [1024 x i64] undef, align 8

; Makes the caller's step if all lanes of its mask have come. It then has its result, and has only paused.
define void @omp.meeting.warp(ptr %state.slot, ptr %value.slot, i64 %mask, i32 %operand) alwaysinline convergent {
start:
  %state = load i32, ptr %state.slot
  %value = load i64, ptr %value.slot
  %rank = call i32 @rank()
  %width = call i32 @omp.warp_width()
  %lane = urem i32 %rank, %width
  %first = sub i32 %rank, %lane
  %masks = getelementptr i64, ptr addrspace(3) @omp_masks, i32 %first
  %offers = getelementptr i64, ptr addrspace(3) @omp_offers, i32 %first

  %lane.wide = zext i32 %lane to i64
  %own = shl i64 1, %lane.wide
  %others = xor i64 %own, -1
  %has_ended = icmp eq i32 %state, 3
  %is_in_step = icmp uge i32 %state, 5
  %absent = select i1 %has_ended, i64 %others, i64 0
  %shown = select i1 %is_in_step, i64 %mask, i64 %absent
  %own.mask = getelementptr i64, ptr addrspace(3) %masks, i32 %lane
  %own.offer = getelementptr i64, ptr addrspace(3) %offers, i32 %lane
  store i64 %shown, ptr addrspace(3) %own.mask
  store i64 %value, ptr addrspace(3) %own.offer
  call void @omp.barrier()
  ; A ballot finds the lanes that offer 1.
  %is_ballot = icmp eq i32 %state, 8
  %key = select i1 %is_ballot, i64 1, i64 %value
  br i1 %is_in_step, label %partner, label %end

partner:
  %left = phi i64 [%mask, %start], [%rest, %counted]
  %found = phi i64 [0, %start], [%alike, %counted]
  %its_lane = call i64 @llvm.cttz.i64(i64 %left, i1 true)
  %its_bit = shl i64 1, %its_lane
  %its.mask = getelementptr i64, ptr addrspace(3) %masks, i64 %its_lane
  %its_mask = load i64, ptr addrspace(3) %its.mask
  %is_here = icmp eq i64 %its_mask, %mask
  %all_but_it = xor i64 %its_bit, -1
  %is_gone = icmp eq i64 %its_mask, %all_but_it
  %is_counted = or i1 %is_here, %is_gone
  br i1 %is_counted, label %counted, label %end

counted:
  %its.offer = getelementptr i64, ptr addrspace(3) %offers, i64 %its_lane
  %its_offer = load i64, ptr addrspace(3) %its.offer
  %has_key = icmp eq i64 %its_offer, %key
  %is_alike = and i1 %is_here, %has_key
  %share = select i1 %is_alike, i64 %its_bit, i64 0
  %alike = or i64 %found, %share
  %rest = xor i64 %left, %its_bit
  %is_done = icmp eq i64 %rest, 0
  br i1 %is_done, label %step, label %partner

step:
  %wanted = call i32 @source(i32 %state, i32 %lane, i32 %operand)
  %source = urem i32 %wanted, %width
  %source.offer = getelementptr i64, ptr addrspace(3) %offers, i32 %source
  %shuffled = load i64, ptr addrspace(3) %source.offer
  %is_shuffle = icmp ult i32 %state, 8
  %result = select i1 %is_shuffle, i64 %shuffled, i64 %alike
  store i64 %result, ptr %value.slot
  store i32 1, ptr %state.slot
  br label %end

end:
  ret void
}

; One sum counts who has paused, who is at a barrier, and who has failed.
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

; The caller's place among all threads of its team.
define internal i32 @rank() alwaysinline {
  %x = call i32 @omp.thread_x()
  %y = call i32 @omp.thread_y()
  %z = call i32 @omp.thread_z()
  %width = call i32 @omp.threads_x()
  %height = call i32 @omp.threads_y()
  %rows_before = mul i32 %z, %height
  %row = add i32 %rows_before, %y
  %before = mul i32 %row, %width
  %rank = add i32 %before, %x
  ret i32 %rank
}

; The lane that a shuffle reads.
define internal i32 @source(i32 %state, i32 %lane, i32 %operand) alwaysinline {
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
