package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) alarmCommand() *cobra.Command {
	return group("alarm", "Feed and inspect the alarms that Belay evaluates", `
belay alarm list web
belay alarm push web Load 0.93
belay alarm set web high_load alarm`, a.alarmList(), a.alarmPush(), a.alarmSet())
}

func (a *app) alarmList() *cobra.Command {
	return a.command("list STACK", "List a stack's alarms and their states", "belay alarm list web",
		a.stackNames, func(ctx context.Context, args []string) error {
			request := &belayv1.ListAlarmsRequest{Stack: args[0], PageSize: pageSize}
			alarms, err := collect(belay.All(ctx, a.client.Alarms.ListAlarms, request, (*belayv1.ListAlarmsResponse).GetAlarms), 0)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListAlarmsResponse{Alarms: alarms})
			}
			t := newTable("ALARM", "METRIC", "STATE", "SINCE", "REASON")
			for _, alarm := range alarms {
				metric := []string{alarm.GetMetric()}
				for _, name := range slices.Sorted(maps.Keys(alarm.GetDimensions())) {
					metric = append(metric, name+"="+alarm.GetDimensions()[name])
				}
				t.add(alarm.GetLogicalId(), strings.Join(metric, " "), alarm.GetState(),
					localTime(alarm.GetStateTime()), a.advise(alarm.GetStateReason(), alarm.GetRemedies()))
			}
			a.printList(t, "alarms")
			return nil
		})
}

func (a *app) alarmPush() *cobra.Command {
	var dimensions []string
	var alarm string
	command := a.command("push STACK METRIC VALUE", "Give a sample to the alarms that watch a metric", `
belay alarm push web Load 0.93 --dimension AutoScalingGroupName=web-group
belay alarm push web Heartbeat 1 --alarm heartbeat`,
		a.stackNames, func(ctx context.Context, args []string) (err error) {
			sample := &belayv1.Sample{Metric: args[1], Alarm: alarm}
			sample.Value, err = strconv.ParseFloat(args[2], 64)
			if err != nil {
				return usageError{fmt.Errorf("VALUE must be a number, not %q", args[2])}
			}
			sample.Dimensions, err = parsePairs("--dimension", dimensions)
			if err != nil {
				return err
			}
			result, err := a.client.Alarms.PushSamples(ctx, &belayv1.PushSamplesRequest{Stack: args[0], Samples: []*belayv1.Sample{sample}})
			if err == nil && a.wantsJSON() {
				return a.printJSON(result)
			}
			return err
		})
	command.Flags().StringArrayVar(&dimensions, "dimension", nil, "say what was measured, as `NAME=VALUE`")
	command.Flags().StringVar(&alarm, "alarm", "", "only for the alarm with this logical `ID` or name, whatever its dimensions")
	return command
}

func (a *app) alarmSet() *cobra.Command {
	summary := "Set an alarm to ok, alarm or insufficient_data, and run that state's actions"
	return a.withStartFlags(a.command("set STACK ALARM STATE", summary, `
belay alarm set web high_load alarm`,
		a.stackNames, func(ctx context.Context, args []string) error {
			states, err := parseEnums[belayv1.Alarm_State]("STATE", args[2:], belayv1.Alarm_State_value)
			if err != nil {
				return err
			}
			if err := a.confirm(ctx, fmt.Sprintf("Set %s to %s, and run its actions?", args[1], states[0])); err != nil {
				return err
			}
			result, err := a.client.Alarms.SetAlarmState(ctx, &belayv1.SetAlarmStateRequest{
				Stack: args[0],
				Alarm: args[1],
				State: states[0],
			})
			switch {
			case err != nil || result.GetOperation() != nil:
				return a.followStarted(ctx, result, err)
			case a.wantsJSON():
				return a.printJSON(result.GetAlarm())
			}
			alarm := result.GetAlarm()
			a.stderr.printf("%s is %s. %s\n", args[1], states[0], a.advise(alarm.GetStateReason(), alarm.GetRemedies()))
			return nil
		}))
}
