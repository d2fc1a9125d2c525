//! Defines the driver's symbols that the runtime and `cust` call, and forwards them to the driver.
//!
//! The symbols are hidden, so that other libraries in the process still find the driver's own.

use std::arch::global_asm;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use cust::sys::CUresult;

use super::driver;

#[inline]
fn resolve(known: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    let mut address = known.load(Ordering::Acquire);
    if address.is_null() {
        address = driver::find(name);
        known.store(address, Ordering::Release);
    }
    address
}

/// Every parameter of these functions is an integer or a pointer, which the C ABI passes as one
/// word whatever its width.
macro_rules! forward {
    ($($name:ident($($parameter:ident)*))*) => {$(
        // rustc exports whatever has `no_mangle`, and has no stable way to hide it.
        global_asm!(
            concat!(".pushsection .text.", stringify!($name), ",\"ax\",@progbits"),
            concat!(".globl ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(".type ", stringify!($name), ",@function"),
            concat!(stringify!($name), ": jmp {}"),
            ".popsection",
            sym $name,
        );

        #[allow(non_snake_case)]
        pub(super) unsafe extern "C" fn $name($($parameter: usize),*) -> CUresult {
            type Function = unsafe extern "C" fn($($parameter: usize),*) -> i32;
            static KNOWN: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
            let address = resolve(&KNOWN, concat!(stringify!($name), "\0"));
            if address.is_null() {
                return driver::translate(None);
            }
            // SAFETY: the driver exports it under this name, and stays loaded. The caller has
            // made the promises that the real function asks for.
            match unsafe { std::mem::transmute::<*mut c_void, Function>(address)($($parameter),*) } {
                0 => CUresult::CUDA_SUCCESS,
                code => driver::translate(Some(code)),
            }
        }
    )*};
}

forward! {
    cuArray3DCreate_v2(array description)
    cuArray3DGetDescriptor_v2(description array)
    cuArrayDestroy(array)
    cuCtxCreate_v2(context flags device)
    cuCtxDestroy_v2(context)
    cuCtxEnablePeerAccess(peer flags)
    cuCtxGetApiVersion(context version)
    cuCtxGetCacheConfig(config)
    cuCtxGetCurrent(context)
    cuCtxGetDevice(device)
    cuCtxGetFlags(flags)
    cuCtxGetLimit(value limit)
    cuCtxGetSharedMemConfig(config)
    cuCtxGetStreamPriorityRange(least greatest)
    cuCtxPopCurrent_v2(context)
    cuCtxPushCurrent_v2(context)
    cuCtxSetCacheConfig(config)
    cuCtxSetCurrent(context)
    cuCtxSetLimit(limit value)
    cuCtxSetSharedMemConfig(config)
    cuCtxSynchronize()
    cuDestroyExternalMemory(memory)
    cuDeviceGet(device ordinal)
    cuDeviceGetAttribute(value attribute device)
    cuDeviceGetCount(count)
    cuDeviceGetName(name len device)
    cuDevicePrimaryCtxRelease_v2(device)
    cuDevicePrimaryCtxReset_v2(device)
    cuDevicePrimaryCtxRetain(context device)
    cuDevicePrimaryCtxSetFlags_v2(device flags)
    cuDeviceTotalMem_v2(bytes device)
    cuDriverGetVersion(version)
    cuEventCreate(event flags)
    cuEventDestroy_v2(event)
    cuEventElapsedTime(milliseconds start end)
    cuEventQuery(event)
    cuEventRecord(event stream)
    cuEventSynchronize(event)
    cuExternalMemoryGetMappedBuffer(address memory description)
    cuFuncGetAttribute(value attribute function)
    cuFuncSetAttribute(function attribute value)
    cuFuncSetCacheConfig(function config)
    cuFuncSetSharedMemConfig(function config)
    cuGetErrorString(code text)
    cuGraphAddKernelNode(node graph dependencies count parameters)
    cuGraphCreate(graph flags)
    cuGraphDebugDotPrint(graph path flags)
    cuGraphDestroy(graph)
    cuGraphGetEdges(graph from to count)
    cuGraphGetNodes(graph nodes count)
    cuGraphKernelNodeGetParams(node parameters)
    cuGraphNodeGetType(node kind)
    cuImportExternalMemory(memory description)
    cuInit(flags)
    cuLaunchHostFunc(stream function data)
    cuLaunchKernel(function grid_x grid_y grid_z block_x block_y block_z shared stream parameters extra)
    cuLinkAddData_v2(state kind data bytes name count options values)
    cuLinkComplete(state cubin bytes)
    cuLinkCreate_v2(count options values state)
    cuLinkDestroy(state)
    cuMemAdvise(address bytes advice device)
    cuMemAllocAsync(address bytes stream)
    cuMemAllocHost_v2(host bytes)
    cuMemAllocManaged(address bytes flags)
    cuMemAlloc_v2(address bytes)
    cuMemFreeAsync(address stream)
    cuMemFreeHost(host)
    cuMemFree_v2(address)
    cuMemGetInfo_v2(free total)
    cuMemHostAlloc(host bytes flags)
    cuMemHostGetDevicePointer_v2(address host flags)
    cuMemHostRegister_v2(host bytes flags)
    cuMemHostUnregister(host)
    cuMemPrefetchAsync(address bytes device stream)
    cuMemcpy2DAsync_v2(description stream)
    cuMemcpy2D_v2(description)
    cuMemcpyAsync(to from bytes stream)
    cuMemcpyAtoH_v2(host array offset bytes)
    cuMemcpyDtoDAsync_v2(to from bytes stream)
    cuMemcpyDtoD_v2(to from bytes)
    cuMemcpyDtoHAsync_v2(host address bytes stream)
    cuMemcpyDtoH_v2(host address bytes)
    cuMemcpyHtoA_v2(array offset host bytes)
    cuMemcpyHtoDAsync_v2(address host bytes stream)
    cuMemcpyHtoD_v2(address host bytes)
    cuMemcpyPeerAsync(to to_context from from_context bytes stream)
    cuMemsetD16Async(address value count stream)
    cuMemsetD16_v2(address value count)
    cuMemsetD32Async(address value count stream)
    cuMemsetD32_v2(address value count)
    cuMemsetD8Async(address value bytes stream)
    cuMemsetD8_v2(address value count)
    cuModuleGetFunction(function module name)
    cuModuleGetGlobal_v2(address bytes module name)
    cuModuleLoad(module path)
    cuModuleLoadData(module image)
    cuModuleLoadDataEx(module image count options values)
    cuModuleUnload(module)
    cuOccupancyAvailableDynamicSMemPerBlock(bytes function blocks threads)
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks function threads shared)
    cuOccupancyMaxPotentialBlockSize(blocks threads function shared_of shared limit)
    cuPointerGetAttribute(value attribute address)
    cuStreamCreateWithPriority(stream flags priority)
    cuStreamDestroy_v2(stream)
    cuStreamGetFlags(stream flags)
    cuStreamGetPriority(stream priority)
    cuStreamQuery(stream)
    cuStreamSynchronize(stream)
    cuStreamWaitEvent(stream event flags)
    cuSurfObjectCreate(surface description)
    cuSurfObjectDestroy(surface)
    cuSurfObjectGetResourceDesc(description surface)
    cuTexObjectCreate(texture resource description view)
    cuTexObjectDestroy(texture)
    cuTexObjectGetResourceDesc(description texture)
}
