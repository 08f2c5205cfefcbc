package retrial

import "unsafe"

// Values cross to and from the host in memory that Go's collector does not manage. The host asks for it while a
// component may make no call, which Go's allocator cannot promise, and the WASI adapter asks before that allocator is
// ready. Nothing is freed: an instance ends with its decision.

// sbrk takes whole pages from the end of memory. Growing it behind the runtime's back would hand out the same pages
// twice. The linker allows this name with -checklinkname=0.
//
//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

const pageSize = 64 << 10

// The unused rest of the pages that were taken last.
var next, end uint32

func allocate(size, align uint32) uint32 {
	start := (next + align - 1) &^ (align - 1)
	if next == 0 || uint64(start)+uint64(size) > uint64(end) {
		taken := (max(uintptr(size), 1) + pageSize - 1) &^ (pageSize - 1)
		start = uint32(uintptr(sbrk(taken)))
		if start == 0 {
			panic("out of memory")
		}
		end = start + uint32(taken)
	}
	next = start + size
	return start
}

//go:wasmexport cabi_realloc
func reallocate(old, oldSize, align, size uint32) uint32 {
	fresh := allocate(size, align)
	copy(list[byte]{fresh, size}.items(), list[byte]{old, oldSize}.items())
	return fresh
}

// place copies a value that holds no Go pointer to where the host can read it, and returns its address.
func place[T any](value T) uint32 {
	address := allocate(uint32(unsafe.Sizeof(value)), uint32(unsafe.Alignof(value)))
	*at[T](address) = value
	return address
}

func at[T any](address uint32) *T { return (*T)(unsafe.Add(nil, address)) }

// A list is a slice with 32-bit words, where Go's are 64 bits.
type list[T any] struct{ address, length uint32 }

func (l list[T]) items() []T { return unsafe.Slice(at[T](l.address), l.length) }

func newList[T any](items []T) list[T] {
	var item T
	length := uint32(len(items))
	placed := list[T]{allocate(length*uint32(unsafe.Sizeof(item)), uint32(unsafe.Alignof(item))), length}
	copy(placed.items(), items)
	return placed
}
