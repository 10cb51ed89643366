package cloudformation

import (
	"fmt"
	"math/big"
	"net/netip"

	"github.com/belay-run/belay/server/internal/template/value"
)

const maxCidrBlocks = 1 << 16

// cidr returns the first count subnets of a block that have so many host bits.
func cidr(arguments []value.Value) (value.Value, error) {
	block, err := netip.ParsePrefix(arguments[0].Text())
	if err != nil {
		return value.Null(), fmt.Errorf("%v is not a CIDR block, such as 10.0.0.0/16", arguments[0])
	}
	count, ok := arguments[1].AsInt()
	if !ok || count < 1 || count > maxCidrBlocks {
		return value.Null(), fmt.Errorf("the count must be from 1 to %d, not %v", maxCidrBlocks, arguments[1])
	}
	width := block.Addr().BitLen()
	hostBits, ok := arguments[2].AsInt()
	if !ok || hostBits < 0 || hostBits > int64(width) {
		return value.Null(), fmt.Errorf("the host bits must be from 0 to %d, not %v", width, arguments[2])
	}
	subnetBits := width - int(hostBits)
	if freeBits := subnetBits - block.Bits(); freeBits < 0 || freeBits < 32 && count > 1<<freeBits {
		return value.Null(), fmt.Errorf("%v cannot hold %v subnets of %v host bits. Use a larger block, or fewer or smaller subnets",
			arguments[0], arguments[1], arguments[2])
	}

	next := new(big.Int).SetBytes(block.Masked().Addr().AsSlice())
	step := new(big.Int).Lsh(big.NewInt(1), uint(hostBits))
	subnets := make([]string, count)
	for i := range subnets {
		address, _ := netip.AddrFromSlice(next.FillBytes(make([]byte, width/8)))
		subnets[i] = netip.PrefixFrom(address, subnetBits).String()
		next.Add(next, step)
	}
	return value.Strings(subnets...), nil
}
